from types import SimpleNamespace

import pytest

from stilts.agent.narrow import (
    Question,
    UndecidedError,
    choose,
    combined,
    extract,
    write,
    write_code,
)
from stilts.core.model import Slot
from tests.support.model import ScriptedModel, says

QUESTION = Question("Pick.", [("sky", "Colour: blue")], "grass", "Colour:")
ABLE = {"prefill": True, "constraints": True, "odds": True}


def run_on(*replies, **capabilities):
    model = ScriptedModel(*replies, **capabilities)

    async def generate(request):
        return [item async for item in model.stream(request)][-1]

    return SimpleNamespace(model=model, generate=generate)


async def test_odds_are_shared_out_by_first_token():
    run = run_on(says(" green", odds=({" gr": 0.3, " Red": 0.1, " the": 0.6},)), **ABLE)
    odds = await choose(run, QUESTION, ["red", "grey", "green"])
    assert odds == pytest.approx({"green": 0.75, "red": 0.25, "grey": 0})
    assert list(odds) == ["green", "red", "grey"]
    [request] = run.model.requests
    assert (request.prefill, request.choices[0], request.slot) == ("Colour:", " red", Slot.SIDE)


async def test_a_plain_server_is_told_the_options_and_asked_again():
    run = run_on("Bored.", "Colour: I think Dark Red.")
    assert await choose(run, QUESTION, ["red", "dark red"]) == {"dark red": 1, "red": 0}
    assert "dark red" in run.model.last_said
    assert run.model.last_said.endswith("Colour:")


async def test_a_reply_that_names_no_option_is_no_choice():
    with pytest.raises(UndecidedError):
        await choose(run_on("blue", "blue", **ABLE), QUESTION, ["red", "green"])


async def test_one_option_needs_no_model():
    assert await choose(run_on(), QUESTION, ["red"]) == {"red": 1}


def test_the_search_breaks_the_models_tie_and_the_model_the_searchs():
    assert list(combined({"a": (0.5, 0.5), "b": (1, 0.5)})) == ["b", "a"]
    assert list(combined({"a": (1, 0.1), "b": (1, 0.9)})) == ["b", "a"]


@pytest.mark.parametrize(
    ("reply", "server", "written"),
    [
        (" green\nmore", ABLE, " green"),
        ("\nColour: green\nmore", {}, " green"),
        (says(" gre", cut_off=True), ABLE, None),
        (says("Colour: green\nmo", cut_off=True), {}, " green"),
    ],
)
async def test_writing_ends_at_a_stop_and_never_at_the_cap(reply, server, written):
    assert await write(run_on(reply, **server), QUESTION, max_tokens=9, stop=["\n"]) == written


@pytest.mark.parametrize(
    ("reply", "server", "code"),
    [
        ("): pass\n```\nEnjoy!", ABLE, "def f(): pass"),
        ("Sure:\n```py\ndef f(): pass\n```\nEnjoy!", {}, "def f(): pass"),
        ("):\n    # ... existing code ...\n```", ABLE, None),
        ("```py\ndef f():\n    # rest of the code unchanged\n```", {}, None),
        (says("): pa", cut_off=True), ABLE, None),
        (says("```py\ndef f(): pa", cut_off=True), {}, None),
    ],
)
async def test_code_comes_whole_or_not_at_all(reply, server, code):
    question = QUESTION.about("f", "def f(")
    assert await write_code(run_on(reply, **server), question, "python", max_tokens=9) == code


@pytest.mark.parametrize(("second", "kept"), [(" 7 ", "7"), ("eight", None)])
async def test_a_rejected_reply_is_sampled_again(second, kept):
    run = run_on("seven", second, **ABLE)
    assert await extract(run, QUESTION, str.isdigit, max_tokens=9) == kept
    assert [request.temperature > 0 for request in run.model.requests] == [False, True]
