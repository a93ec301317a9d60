import pytest

from stilts.core.errors import ModelError
from stilts.core.messages import Message
from stilts.models.settings import Sampling
from tests.models.asking import HELLO, TOOLS, ask, calls, openai
from tests.support.server import Plain, Stream, delta, ending, refuse

READ = '<tool>{"name":"read_file","args":{"path":"a"}}</tool>'


async def test_chat_completions_are_all_that_a_server_needs(mock):
    model = await openai(mock)
    mock.queue("Yes.")
    reply = await ask(model, prefill="No", choices=["a"], odds=True, thinking_budget=9)
    assert (reply.message.text, model.capabilities.context_window) == ("Yes.", 16384)
    assert set(mock.chats[0]) == {"model", "messages", "stream", "stream_options", "temperature"}


@pytest.mark.parametrize(
    ("listing", "window"),
    [
        ({"data": [{"id": "n", "max_model_len": 9}, {"id": "m", "max_model_len": 4096}]}, 4096),
        ({"data": [{"id": "m", "meta": {"n_ctx": 2048}}]}, 2048),
        ({"data": [{"id": "m", "context_length": 131072}]}, 16384),
        ({"data": [{"id": "m", "context_length": -1}]}, 16384),
        ({"data": 3}, 16384),
        (b"<html>", 16384),
    ],
)
async def test_a_listed_window_is_used_if_it_is_lower(mock, listing, window):
    mock.pages["/v1/models"] = Plain(listing)
    assert (await openai(mock)).capabilities.context_window == window


async def test_a_listing_that_never_comes_is_done_without(mock, monkeypatch):
    monkeypatch.setattr("stilts.models.vendors._LISTING_SECONDS", 0.05)
    mock.pages["/v1/models"] = Stream([], "hang")
    assert (await openai(mock)).capabilities.context_window == 16384


async def test_a_server_that_ignores_streaming_is_read_whole(mock):
    mock.queue(Plain({"choices": [{"message": {"content": f"<think>Hm.</think>{READ}"}}]}))
    reply = await ask(await openai(mock), tools=TOOLS)
    assert (reply.message.thinking, calls(reply)) == ("Hm.", [("read_file", {"path": "a"})])


async def test_a_server_without_v1_in_its_paths_is_found(mock):
    mock.chat_path = "/chat/completions"
    mock.queue("Yes.")
    assert (await ask(await openai(mock))).message.text == "Yes."


async def test_refused_tools_are_prompted_from_then_on(mock):
    model = await openai(mock)
    mock.queue(refuse(400, "m does not support tools"), READ, "Done.")
    assert calls(await ask(model, tools=TOOLS))
    await ask(model, tools=TOOLS)
    assert ["tools" in body for body in mock.chats] == [True, False, False]
    assert "read_file(path" in mock.chats[-1]["messages"][0]["content"]
    assert not model.capabilities.native_calls


@pytest.mark.parametrize("field", ["top_k", "stream_options", "reasoning_effort", "stream"])
async def test_a_field_that_is_refused_by_name_is_left_out(mock, field):
    model = await openai(mock, Sampling(top_k=5, top_p=0.9))
    mock.queue(refuse(400, f"Unknown parameter: '{field}'"), "Yes.")
    await ask(model, think="low", tools=TOOLS)
    first, second = mock.chats
    assert field in set(first) - set(second)
    assert {"tools", "top_p"} <= set(second)


async def test_a_refused_system_role_becomes_part_of_the_user_turn(mock):
    mock.queue(refuse(400, "System role not supported"), "Yes.")
    await ask(await openai(mock), [Message.system("Be brief."), *HELLO])
    assert mock.chats[1]["messages"] == [{"role": "user", "content": "Be brief.\n\nHello."}]


async def test_refusals_end_without_a_repeat_and_teach_nothing(mock):
    model = await openai(mock)
    mock.default = refuse(400, "No")
    with pytest.raises(ModelError, match="answered 400: No"):
        await ask(model, tools=TOOLS)
    assert len({str(body) for body in mock.chats}) == len(mock.chats) == 3
    assert model.capabilities.native_calls


async def test_thinking_is_sent_back_in_the_field_it_came_in(mock):
    model = await openai(mock)
    mock.queue(Stream([delta(reasoning="Hm."), delta(content="Yes."), *ending()]), "Again.")
    reply = await ask(model)
    await ask(model, [*HELLO, reply.message, *HELLO])
    assert mock.chats[1]["messages"][1]["reasoning"] == "Hm."
