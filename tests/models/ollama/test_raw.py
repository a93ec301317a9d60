import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stilts.core.model import Usage
from stilts.models.ollama.choosing import choose
from tests.models.asking import ask
from tests.models.ollama.serving import DONE, generates, lines, message, renders, show, token
from tests.support.server import Plain


@pytest.mark.parametrize(
    ("rendered", "sent"),
    [
        ("assistant\n", "assistant\nTool:"),
        ("<think>\n\n</think>\n\n", "<think>\n\n</think>\n\nTool:"),
        ("<think>\n", "<think>\n\n</think>\n\nTool:"),
        ("<|start|>assistant", "<|start|>assistant<|channel|>final<|message|>Tool:"),
    ],
)
async def test_a_prefill_starts_the_answer_of_the_rendered_prompt(ollama, mock, rendered, sent):
    mock.queue(renders(rendered))
    raw = generates(mock, lines({"response": " search\n"}, DONE))
    reply = await ask(await ollama(show("thinking")), prefill="Tool:", verbatim=True)
    assert reply.message.text == " search\n"
    assert (mock.chats[0]["think"], raw[0]["raw"], raw[0]["prompt"]) == (False, True, sent)


async def test_a_choice_is_walked_only_until_it_has_no_rival(ollama, mock):
    steps = [{" the": 0.5, " get": 0.3, " set": 0.1}, {"(": 0.5, "_name": 0.2, "_id": 0.1}]
    mock.queue(renders("P"))
    raw = generates(mock, *(lines(token(odds), DONE) for odds in steps))
    choices = [" get_id", " get_name_of_user", " set"]
    reply = await ask(await ollama(), prefill=":", choices=choices, odds=True, temperature=0)
    assert (reply.message.text, reply.usage) == ("get_name_of_user", Usage(20, 0, 6))
    assert list(reply.odds) == [pytest.approx(odds) for odds in steps]
    assert [body["prompt"] for body in raw] == ["P:", "P: get"]


async def test_odds_are_had_where_the_reply_would_end(ollama, mock):
    mock.queue(renders("P"))
    raw = generates(mock, lines(DONE), lines(token({"<|end|>": 0.8, "b": 0.1}), DONE))
    assert (await ask(await ollama(), choices=["a", "b"])).message.text == "b"
    assert [body.get("format") for body in raw] == [None, "json"]


async def test_without_odds_the_choice_is_made_in_json(ollama, mock):
    mock.queue(renders("P"))
    bare = lines({"response": "x"}, DONE)
    raw = generates(mock, bare, bare, lines({"response": '"b'}, {"response": '" '}, then="hang"))
    reply = await ask(await ollama(), choices=[" a", " b"], verbatim=True)
    assert (reply.message.text, raw[2]["format"]) == (" b", {"enum": ["a", "b"]})


@pytest.mark.parametrize(
    ("version", "able"),
    [("0.12.10", False), ("", False), ("0.12.11-rc1", True), ("1.0.0", True), ("0.0.0", True)],
)
async def test_only_a_server_with_odds_offers_the_three_aids(ollama, version, able):
    offered = (await ollama(version=version)).capabilities
    assert (offered.prefill, offered.constraints, offered.odds) == (able,) * 3


async def test_a_server_that_will_not_render_is_asked_plainly_from_then_on(ollama, mock):
    model = await ollama()
    mock.queue(Plain(message("H") | DONE))
    assert (await ask(model, prefill="A")).message.text == "Hi."
    assert not model.capabilities.prefill
    assert mock.chats[0]["options"]["num_predict"] == 1


class Scripted:
    """An oracle that gives each of its odds once, and then none."""

    def __init__(self, *steps):
        self._steps = iter(steps)

    async def odds_after(self, text):
        return next(self._steps, {})

    async def quoted(self, choices):
        return choices[-1]


@pytest.mark.parametrize(
    ("steps", "chosen"),
    [
        ([{"get": 0.9}, {"\n": 0.6, "_": 0.3}], "get"),
        ([{"get": 0.9}, {"_": 0.6, "\n": 0.3}, {"a": 0.1}], "get_a"),
        ([{"zzz": 0.9}, {"_": 0.6}, {"a": 0.2, "b": 0.1}], "get_a"),
    ],
    ids=["ends", "goes on", "an unlikely start that all share"],
)
async def test_choices_may_begin_alike(steps, chosen):
    assert (await choose(Scripted(*steps), ["get", "get_a", "get_b"], 0, None))[0] == chosen


async def test_a_temperature_samples_among_the_choices():
    odds = {"c": 0.6, "a": 0.2, "b": 0.2}
    drawn = {(await choose(Scripted(odds), ["a", "b"], 1, seed))[0] for seed in range(20)}
    assert drawn == {"a", "b"}


_TEXTS = st.text("ab ", max_size=4)


@given(
    st.lists(_TEXTS, min_size=1, max_size=5),
    st.lists(st.dictionaries(_TEXTS, st.floats(0, 1), max_size=5), max_size=5),
    st.floats(0, 2),
)
def test_whatever_the_odds_the_result_is_a_choice(choices, steps, temperature):
    chosen, _ = asyncio.run(choose(Scripted(*steps), choices, temperature, 0))
    assert chosen in choices
