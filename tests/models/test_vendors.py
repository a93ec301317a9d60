import random
import re

import pytest

from stilts.core.errors import ModelError
from stilts.core.model import Request, TextDelta
from stilts.models.openai import OpenAIModel
from stilts.models.settings import Sampling
from stilts.models.vendors import SGLANG
from tests.models.asking import HELLO, ask, openai, stream
from tests.support.server import Plain, refuse


async def served_by(mock, owner, sampling=None, **entry):
    mock.pages["/v1/models"] = Plain({"data": [{"id": "m", "owned_by": owner, **entry}]})
    return await openai(mock, sampling)


async def lm_studio(mock, *instances):
    model = {"key": "m", "max_context_length": 8192, "loaded_instances": instances}
    mock.pages["/api/v1/models"] = Plain({"models": [model]})
    return await served_by(mock, "organization_owner")


@pytest.mark.parametrize(
    ("owner", "constraint"),
    [
        ("vllm", {"structured_outputs": {"choice": [" a.py", " b"]}}),
        ("sglang", {"regex": r"( a\.py| b)"}),
    ],
)
async def test_a_narrow_question_is_put_in_the_servers_own_form(mock, owner, constraint):
    model = await served_by(mock, owner, Sampling(repeat_penalty=1.1), max_model_len=4096)
    able = model.capabilities
    assert able.prefill and able.constraints and able.odds and able.parallel > 1
    assert able.context_window == 4096
    mock.queue(" b")
    fields = {"prefill": "File:", "choices": [" a.py", " b"], "odds": True, "verbatim": True}
    assert (await ask(model, think="off", **fields)).message.text == " b"
    [body] = mock.chats
    assert body["messages"][-1] == {"role": "assistant", "content": "File:"}
    assert body.items() >= constraint.items()
    assert (body["continue_final_message"], body["add_generation_prompt"]) == (True, False)
    assert body["chat_template_kwargs"] == {"enable_thinking": False}
    assert (body["logprobs"], body["repetition_penalty"]) == (True, 1.1)


def test_the_pattern_for_choices_matches_them_and_no_others():
    chance = random.Random(5)
    for _ in range(300):
        texts = ["".join(chance.choices("ab .-|*+?()[]{}^$\\", k=4)) for _ in range(6)]
        pattern = SGLANG.fields(Request(HELLO, choices=texts[:3]))["regex"]
        assert all(bool(re.fullmatch(pattern, text)) == (text in texts[:3]) for text in texts)


async def test_a_server_that_refuses_its_vendors_fields_is_asked_plainly(mock):
    model = await served_by(mock, "vllm")
    refusal = refuse(400, "Extra inputs are not permitted")
    mock.queue(refusal, refusal, "a")
    assert (await ask(model, prefill="It is", choices=["a", "b"])).message.text == "a"
    assert mock.chats[-1]["messages"][-1]["role"] == "user"
    assert not (model.capabilities.prefill or model.capabilities.constraints)


async def test_lm_studio_gives_the_window_of_the_loaded_instance(mock):
    model = await lm_studio(mock, {"id": "m", "config": {"context_length": 4096, "parallel": 4}})
    assert (model.capabilities.context_window, model.capabilities.parallel) == (4096, 4)
    assert (await lm_studio(mock)).capabilities.context_window == 8192


async def test_lm_studios_choice_comes_back_without_its_quotes(mock):
    model = await lm_studio(mock)
    mock.queue(r'"say \"b\""')
    *deltas, reply = await stream(model, choices=["a", 'say "b"'])
    assert (deltas, reply.message.text) == ([TextDelta('say "b"')], 'say "b"')
    assert mock.chats[0]["response_format"]["json_schema"]["schema"]["enum"] == ["a", 'say "b"']


async def test_lm_studios_owner_name_alone_proves_nothing(mock):
    assert not (await served_by(mock, "organization_owner")).capabilities.constraints


async def test_a_rate_limit_is_waited_out(mock):
    model = await openai(mock)
    mock.queue(refuse(429, "Too many requests"), "Yes.")
    assert (await ask(model)).message.text == "Yes."


@pytest.mark.parametrize("status", [429, 503])
async def test_a_long_retry_after_is_reported_without_waiting(mock, status):
    model = await openai(mock)
    mock.queue(Plain({"error": "Slow down"}, status, {"Retry-After": "3600"}))
    with pytest.raises(ModelError, match=f"{status}: Slow down"):
        await ask(model)
    assert len(mock.chats) == 1


async def test_a_rate_limit_that_lasts_is_given_up_on(mock, monkeypatch):
    monkeypatch.setattr("stilts.models.connection._LIMITED_SECONDS", 0.9)
    model = await openai(mock)
    mock.default = refuse(429, "Too many requests")
    with pytest.raises(ModelError, match="Wait, and try again"):
        await ask(model)
    assert len(mock.chats) <= 2


@pytest.mark.parametrize(
    ("name", "listed", "owner"),
    [
        ("m", "m:latest", "library"),
        ("m:4b", "m:4b", "library"),
        ("hf.co/me/m:Q4", "hf.co/me/m:Q4", "me"),
    ],
)
@pytest.mark.parametrize(("loaded", "window"), [(8192, 8192), (None, 4096)])
async def test_ollamas_imitation_is_held_to_the_window_that_it_loads(
    mock, name, listed, owner, loaded, window
):
    running = [{"name": "other:1b", "context_length": 2048}]
    running += [{"name": listed, "context_length": loaded}] * bool(loaded)
    mock.pages["/v1/models"] = Plain({"data": [{"id": listed, "owned_by": owner}]})
    mock.pages["/api/ps"] = Plain({"models": running})
    model = await OpenAIModel.connect(f"openai:{name}", name, mock.lease, Sampling(), 16384)
    assert model.capabilities.context_window == window


@pytest.mark.parametrize(
    ("name", "pages"), [("m:4b", {}), ("m:cloud", {"/api/ps": Plain({"models": []})})]
)
async def test_ollamas_default_window_is_not_put_on_what_it_does_not_load(mock, name, pages):
    mock.pages |= pages | {"/v1/models": Plain({"data": [{"id": name, "owned_by": "library"}]})}
    model = await OpenAIModel.connect(f"openai:{name}", name, mock.lease, Sampling(), 16384)
    assert model.capabilities.context_window == 16384
