"""The slash commands, through a session and through `stilts chat`."""

import asyncio
import json
import random
from pathlib import Path

import pytest

from stilts.agent.context.briefing import state_in
from stilts.agent.context.tools import checkpoint_text
from stilts.app.slash import is_command
from stilts.app.wiring import Launch
from stilts.core.commands import Cancel, Compact, SlashCommand
from stilts.core.events import CommandFinished, Compacted
from stilts.store.log import WorkState
from tests.support.cli import stilts
from tests.support.model import Hang, ScriptedModel, calls, talking_to

FILES = {"app.py": "PORT = 80\n" + "# Padding.\n" * 300, "AGENTS.md": "Use tabs.\n"}
GOAL = "Move the port to 90."


@pytest.fixture
async def worked(tmp_path):
    """A session in which a file was read and changed."""
    edit = calls("edit_file", path="app.py", old="80", new="90")
    model = ScriptedModel(calls("read_file", path="app.py"), edit, "Moved.", otherwise="In short.")
    async with talking_to(model, tmp_path, FILES, agent__output_price=1e6) as talk:
        await talk.ask(GOAL)

        async def say(line):
            finished = await talk.session.command(line)
            assert finished.status == "done", finished.content
            return finished.content

        async def next_prompt():
            model.may_rewrite("the command changed the conversation")
            await talk.ask("Next.")
            return "\n".join(message.text for message in model.requests[-1].messages[1:])

        talk.say, talk.next_prompt, talk.model = say, next_prompt, model
        yield talk


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("/tools", "* read_file(path"),
        ('/tool calculate {"expression": "6 * 7"}', "42"),
        ("/evidence", "E2 edit_file app.py: made"),
        ("/evidence E1", "PORT = 80"),
        ("/STATE", f"Goal: {GOAL}\nChanged files: app.py"),
        ("/context", "Fixed prompt:"),
        ("/runtime", "scripted"),
        ("/metrics", "Cache reuse  50% (30 of 60"),
        ("/metrics", "Cost         15.0000"),
        ("/sessions", GOAL),
        ("/undo", "restored app.py"),
    ],
)
async def test_a_command_shows_what_it_should(worked, line, shown):
    assert shown in await worked.say(line)


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("/compcat", "Did you mean /compact?"),
        ("/note", "Use /note TEXT."),
        ("/clear everything", "Use /clear."),
        ("/evidence E99", "There are 2 results"),
        ("/evidence ²", "There are 2 results"),
        ("/tool read_file [1]", "JSON object"),
        ("/load-checkpoint ../../x", "/checkpoints lists them"),
        ("/resume nothing", "No session matches"),
        ("/slot", "no slots"),
        ("", "See /help"),
    ],
)
async def test_a_wrong_command_says_what_to_do(worked, line, advice):
    finished = await worked.session.command(line)
    assert finished.status == "failed" and advice in finished.content


async def test_rebase_goes_on_from_the_checkpoint_alone(worked):
    saved = Path((await worked.say("/rebase mind the proxy")).rpartition("Saved as ")[2])
    assert saved.read_text() == saved.with_name("latest.md").read_text()
    prompt = await worked.next_prompt()
    assert all(text in prompt for text in (GOAL, "app.py", "In short.", "mind the proxy"))
    assert "Moved." not in prompt and len(prompt) < 600
    assert saved.stem in await worked.say("/checkpoints")


async def test_a_checkpoint_is_loaded_in_another_session(worked, tmp_path):
    await worked.say("/checkpoint")
    model = ScriptedModel("Yes.")
    async with talking_to(model, tmp_path) as talk:
        await talk.session.command("/load-checkpoint")
        await talk.ask("Ready?")
    assert GOAL in model.requests[0].messages[1].text


async def test_a_packet_has_all_that_another_model_needs(worked):
    await worked.say("/checkpoint")
    packet = Path((await worked.say("/bootstrap")).split()[1]).with_name("latest.md").read_text()
    for part in (
        GOAL,
        "## Rules\n\nUse tabs.",
        "## Code map\n\napp.py",
        "In short.",
        "1. Read app",
    ):
        assert part in packet


@pytest.mark.parametrize(("line", "keeps"), [("/clear", True), ("/wipe-agent", False)])
async def test_clearing_and_wiping(worked, line, keeps):
    await worked.say("/note The proxy is old.")
    await worked.say("/remember Ports are listed in the wiki")
    await worked.say(line)
    prompt = await worked.next_prompt()
    assert GOAL not in prompt and ("The proxy is old." in prompt) == keeps
    assert ("E1" in await worked.say("/evidence")) == keeps
    assert "wiki" in await worked.say("/recall where are ports listed")


async def test_a_compaction_outlasts_the_process(tmp_path):
    model = ScriptedModel(calls("read_file", path="app.py"), "Seen.", otherwise="In short.")
    async with talking_to(model, tmp_path, FILES) as talk:
        await talk.ask(GOAL)
        talk.session.send(Compact())
        await asyncio.sleep(0)
        await talk.session.command("/compact")
        kept = talk.session.log.messages
    assert len(talk.seen(Compacted)) == 1
    async with talking_to(model, tmp_path, launch=Launch(resume=True)) as talk:
        assert talk.session.log.messages == kept
        assert any("Padding" in message.text for message in talk.session.log.transcript)


async def test_looking_does_not_wait_for_a_run_and_a_slow_command_is_cancelled(worked):
    worked.model.queue(Hang())
    worked.session.send(SlashCommand(text="/rebase"))
    await worked.model.hanging.wait()
    assert GOAL in await worked.say("/state")
    worked.session.send(Cancel())
    assert "no checkpoints" in await worked.say("/tool list_checkpoints")
    assert "canceled" in [event.status for event in worked.seen(CommandFinished)]


@pytest.mark.parametrize("seed", range(20))
def test_a_checkpoint_reads_back_as_it_was_written(seed):
    chance = random.Random(seed)

    def some(*items):
        return tuple(chance.sample(items, chance.randrange(len(items) + 1)))

    state = WorkState(
        requests=some("Move it.\n\n- now, please", "And: back."),
        changed=some("a b.py", "src/é.py"),
        checks=some("cd a; make: failed", "pytest: passed"),
        notes=some("- One.", "E1: two; three"),
        error="".join(some("KeyError: 1")),
        summary="".join(some("It moved.", "\nThen not.")).strip(),
    )
    assert state_in(checkpoint_text(state)) == state


def test_a_path_is_no_command():
    assert not any(map(is_command, ["/etc/hosts", "/tmp is full", "what is /help", ""]))
    assert all(map(is_command, ["/help", "/note a/b", "/hlep"]))


def test_chat_changes_session_and_leaves(tmp_path):
    stilts("chat", "--name", "first", cwd=tmp_path, stdin="/note One.\n")
    done = stilts("chat", cwd=tmp_path, stdin="/notes\n/resume first\n/notes\n/exit\n/help\n")
    assert done.stdout == "There are no notes. /note adds one.\nOne.\n"
    last = stilts("ask", "--resume-id", "first", "--json", "/notes", cwd=tmp_path).stdout
    assert json.loads(last.splitlines()[-1])["content"] == "One."


@pytest.mark.parametrize("line", ["/compact", "/rebase", "/clear"])
async def test_continue_sends_the_held_request_after_room_was_made(tmp_path, line):
    def counter(request):
        return 3800 if any("Sum it up." in m.text for m in request.messages) else 400

    model = ScriptedModel("Hello. " * 3, otherwise="Yes.", counter=counter, context_window=4096)
    async with talking_to(model, tmp_path, {"app.py": FILES["app.py"]}) as talk:
        await talk.ask("Look at app.py.")
        talk.session.events.subscribe(lambda event: model.may_rewrite("room is being made"))
        assert (await talk.ask("Sum it up.", material="word " * 900)).status == "failed"
        await talk.session.command(line)
        assert (await talk.session.command("/continue")).status == "done"
    assert any(message.text.endswith("Sum it up.") for message in model.requests[-1].messages)


async def test_continue_needs_something_to_go_on_with(tmp_path):
    async with talking_to(ScriptedModel(otherwise="With what?"), tmp_path) as talk:
        assert "Nothing has been asked" in (await talk.session.command("/continue")).content


async def test_a_loaded_checkpoint_keeps_its_goal_and_changes_through_a_summary(worked):
    await worked.say("/checkpoint mind the proxy")
    await worked.say("/wipe-agent")
    await worked.say("/load-checkpoint")
    await worked.next_prompt()
    state = await worked.say("/rebase")
    assert f"Goal: {GOAL}\nLast request: Next.\nChanged files: app.py" in state
    assert "- mind the proxy" in state


async def test_compacting_leaves_no_finished_request_looking_unanswered(worked):
    worked.model.queue(" ".join(f"Step {n} is done." for n in range(600)))
    await worked.ask("List the steps.")
    await worked.say("/compact")
    last = worked.session.log.messages[-1]
    assert last.role == "assistant" or last.from_harness
    assert "Last request: List the steps." in await worked.next_prompt()


@pytest.mark.parametrize(
    "line", ["/undo", '/tool edit_file {"path": "app.py", "old": "90", "new": "91"}']
)
async def test_a_change_by_the_user_outdates_the_checks(worked, line):
    worked.model.queue(calls("run_shell", command="exit 0"))
    await worked.ask("Check it.")
    assert "exit 0: passed" in await worked.say("/state")
    await worked.say(line)
    assert "Checks:" not in await worked.say("/state")


async def test_the_model_hears_of_each_undo(worked):
    await worked.say("/undo")
    worked.model.queue(calls("edit_file", path="app.py", old="80", new="90"), "Moved.")
    await worked.ask("Once more.")
    await worked.say("/undo")
    await worked.ask("And now?")
    assert "undid" in worked.model.last_said


async def test_a_note_typed_during_a_run_outlasts_its_overflow(tmp_path):
    async with talking_to(ScriptedModel(), tmp_path) as talk:
        connect = talk.session.connect

        async def slowly():
            await talk.session.command("/note The proxy is old.")
            return await connect()

        talk.session.connect = slowly
        assert (await talk.ask("word " * 50_000)).status == "failed"
        assert (await talk.session.command("/notes")).content == "The proxy is old."


async def test_a_command_and_a_run_do_not_open_the_model_at_once(tmp_path):
    model, steps = ScriptedModel("Hello."), []

    async def connect():
        steps.append("begin")
        await asyncio.sleep(0.01)
        steps.append("end")
        return model

    async with talking_to(model, tmp_path) as talk:
        talk.session.connect = connect
        await asyncio.gather(talk.ask("Hi"), talk.session.command("/context"))
    assert steps == ["begin", "end"] * 2


async def test_a_command_that_breaks_still_finishes(worked):
    worked.model.queue(KeyError("odd"))
    finished = await worked.session.command("/checkpoint")
    assert finished.status == "failed" and "please report" in finished.content


async def test_looking_first_does_not_size_the_rules_for_another_window(tmp_path):
    model = ScriptedModel("Yes.", context_window=2048)
    async with talking_to(model, tmp_path, {"AGENTS.md": "Be brief.\n" * 999}) as talk:
        await talk.session.command("/tools")
        await talk.ask("Ready?")
    assert model.requests[0].messages[0].text.count("Be brief.") < 70


async def test_runtime_leaves_out_a_size_that_is_not_known(worked):
    assert "parameters" not in await worked.say("/runtime")
