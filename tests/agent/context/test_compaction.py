"""A session that outgrows its window."""

import random
from dataclasses import replace

import pytest

from stilts.agent.context.compaction import SUMMARISE
from stilts.core.errors import ContextOverflowError, ModelError
from stilts.core.events import Compacted, CompactionSkipped, CompactionStarted, Failure
from stilts.core.model import Slot, Usage
from tests.support.model import ScriptedModel, calls, says, talking_to

WINDOW = 4096
GOAL = "Move the shop to the euro, and never touch the ledger."
FILES = {"price.py": "UNIT = 'GBP'\n"} | {
    f"part{n}.py": "".join(f"rate_{n}_{line} = {line}\n" for line in range(60)) for n in range(40)
}


def tokens(request):
    return 300 + sum(len(message.text) // 3 + 8 for message in request.messages)


def text_of(request):
    return "\n".join(message.text for message in request.messages)


def model_of(*replies, summary="Rates were read.", counter=tokens, **able):
    """It answers the question for a summary out of turn, and refuses what a server would."""
    script = list(replies)

    def reply(request):
        if tokens(request) > WINDOW:
            return ContextOverflowError("Too long.", WINDOW, tokens(request))
        said = summary if request.messages[-1].text == SUMMARISE else script.pop(0)
        if isinstance(said, Exception):
            return said
        usage = Usage(counter(request) if counter else 0)
        return replace(says(said) if isinstance(said, str) else said, usage=usage)

    model = ScriptedModel(otherwise=reply, counter=counter, **{"context_window": WINDOW} | able)
    model.script = script
    return model


def excuse_compactions(talk, model):
    def watch(event):
        if isinstance(event, Compacted):
            model.may_rewrite("a compaction")

    talk.session.events.subscribe(watch)


async def long_session(tmp_path, model, turns, **settings):
    async with talking_to(model, tmp_path, FILES, **settings) as talk:
        excuse_compactions(talk, model)
        edit = calls("edit_file", path="price.py", old="GBP", new="EUR")
        model.script += [edit, calls("run_shell", command="exit 3"), "Changed."]
        await talk.ask(GOAL)
        for n in range(turns):
            model.script += [calls("read_file", path=f"part{n % 40}.py"), f"Fine. {'Yes. ' * 3}"]
            assert (await talk.ask(f"Look at the rates of part {n}.")).status == "done"
    return talk


@pytest.mark.parametrize(
    "summary", ["Rates were read.", "", ModelError("Down."), ContextOverflowError("Too long.")]
)
async def test_a_long_session_never_overflows_and_keeps_what_matters(tmp_path, summary):
    model = model_of(summary=summary)
    talk = await long_session(tmp_path, model, 60)
    assert max(map(tokens, model.requests)) < WINDOW
    assert 3 <= len(talk.seen(Compacted)) <= 20
    last = text_of(model.requests[-1])
    assert f"Goal: {GOAL}" in last and "Changed files: price.py" in last
    assert "Checks: exit 3: failed" in last and "Look at the rates of part 59." in last
    assert last.count("# State of the work") == 1


async def test_old_output_goes_first_and_can_be_fetched_again(tmp_path):
    model = model_of(context_window=8192, counter=lambda request: 2 * tokens(request))
    async with talking_to(model, tmp_path, FILES, context_window=8192) as talk:
        excuse_compactions(talk, model)
        model.script += [*(calls("read_file", path=f"part{n}.py") for n in range(7)), "Read."]
        await talk.ask("Read the parts.")
        model.script += [calls("read_evidence", id="E1"), "Seen."]
        assert "[E1 read_file part0.py: left out" in text_of(model.requests[-1])
        await talk.ask("And the first again?")
    assert "rate_0_59" in model.last_said
    assert all(request.messages[-1].text != SUMMARISE for request in model.requests)


async def test_the_summary_extends_the_cached_prompt_and_is_carried_on(tmp_path):
    model = model_of()
    await long_session(tmp_path, model, 30)
    asked = [request for request in model.requests if request.messages[-1].text == SUMMARISE]
    assert asked and all(request.slot is Slot.MAIN and request.tools for request in asked)
    assert "Summary: Rates were read." in text_of(model.requests[-1])


async def test_a_smaller_window_is_learnt_from_one_refusal(tmp_path):
    model = model_of(counter=None, context_window=16_384)
    talk = await long_session(tmp_path, model, 30)
    assert sum(tokens(request) > WINDOW for request in model.requests) == 1
    assert talk.seen(CompactionStarted)[0].compaction_trigger == "overflow"
    assert talk.session.setup.window.size == WINDOW


async def test_critical_pressure_stops_until_continue(tmp_path):
    model = model_of("Read it.")
    async with talking_to(model, tmp_path) as talk:
        finished = await talk.ask("Sum it up.", material="word " * 2100)
        assert (finished.status, model.requests) == ("failed", [])
        assert "/continue" in talk.seen(Failure)[0].error and talk.seen(CompactionSkipped)
        assert (await talk.session.command("/continue")).status == "done"
    assert model.last_said.count("word") == 2100


async def test_what_cannot_fit_is_never_sent_and_the_session_goes_on(tmp_path):
    model = model_of("Hello.")
    async with talking_to(model, tmp_path) as talk:
        assert (await talk.ask("Sum it up.", material="word " * 2400)).status == "failed"
        assert (await talk.ask("Hi")).content == "Hello."
    assert len(model.requests) == 1


@pytest.mark.parametrize("seed", range(5))
async def test_no_mix_of_sizes_overflows_or_parts_a_call_from_its_result(tmp_path, seed):
    chance, model = random.Random(seed), model_of(summary="Long. " * 100)
    async with talking_to(model, tmp_path, FILES) as talk:
        excuse_compactions(talk, model)
        for _ in range(15):
            reads = chance.sample(range(40), chance.randrange(9))
            answer = " ".join(str(chance.random()) for _ in range(chance.randrange(1, 90)))
            model.script[:] = [*(calls("read_file", path=f"part{n}.py") for n in reads), answer]
            assert (await talk.ask("Look." + " go" * chance.randrange(900))).status == "done"
    for request in model.requests:
        made = [call.id for message in request.messages for call in message.calls]
        assert made == [m.call_id for m in request.messages if m.role == "tool"]
        assert tokens(request) < WINDOW


async def test_the_reminder_comes_with_pressure_and_only_when_it_changed(tmp_path):
    model = model_of()
    await long_session(tmp_path, model, 5, agent__without=("compaction",))
    counts = [text_of(request).count("Context pressure is rising") for request in model.requests]
    assert (counts[0], counts[-1]) == (0, 1)


async def test_cut_output_is_kept_whole(tmp_path):
    command = calls("run_shell", command="seq 100000 103000")
    model = model_of(command, calls("read_evidence", id="e1", offset=10_500), "Done.")
    async with talking_to(model, tmp_path) as talk:
        await talk.ask("Count.")
    shown = model.requests[1].messages[-1].text
    assert "101500" not in shown and "read_evidence E1" in shown
    assert "101500" in model.last_said


@pytest.mark.parametrize(("claim", "is_kept"), [("rate_0_5 is 5.", True), ("no_rate is 9.", False)])
async def test_a_distilled_note_must_be_borne_out(tmp_path, claim, is_kept):
    model = ScriptedModel(calls("read_file", path="big.py"), claim, "Done.")
    files = {"big.py": FILES["part0.py"] * 3}
    async with talking_to(model, tmp_path, files, agent__distil=True) as talk:
        await talk.ask("What is the fifth rate?")
    assert model.requests[1].slot is Slot.SIDE
    assert (f"Note: E1: {claim}" in model.last_said) == is_kept


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_agents_md_is_read_once_within_its_cap(tmp_path, encoding):
    rules = tmp_path / "AGENTS.md"
    rules.write_bytes(("Use tabs.\r\n" + "Be brief.\r\n" * 999).encode(encoding))
    model = model_of("Yes.", "Yes.")
    async with talking_to(model, tmp_path) as talk:
        await talk.ask("Ready?")
        rules.write_text("Use spaces.")
        await talk.ask("Still?")
    system = model.requests[-1].messages[0].text
    assert "rules:\nUse tabs.\nBe brief." in system and "The rest is in AGENTS.md" in system
    assert len(system) < WINDOW * 4 * 0.12


async def test_an_overflow_is_retried_once_and_then_reported(tmp_path):
    model = model_of()
    async with talking_to(model, tmp_path, FILES, agent__without=("summary",)) as talk:
        excuse_compactions(talk, model)
        model.script += [calls("read_file", path="part0.py"), "Read."]
        await talk.ask("Read the first part.")
        model.script += [ContextOverflowError("Too long.", WINDOW)] * 3
        assert (await talk.ask("And now?")).status == "failed"
    first, second = model.requests[2:]
    assert tokens(second) < tokens(first)
    assert "Too long." in talk.seen(Failure)[0].error


async def test_the_request_in_hand_outlasts_each_compaction_word_for_word(tmp_path):
    request = " ".join(f"Keep rule {n}." for n in range(120))
    model = model_of(*(calls("read_file", path=f"part{n}.py") for n in range(20)), "Read.")
    async with talking_to(model, tmp_path, FILES) as talk:
        excuse_compactions(talk, model)
        assert (await talk.ask(request)).status == "done"
    assert len(talk.seen(Compacted)) > 1
    assert all(request in text_of(each) for each in model.requests)
