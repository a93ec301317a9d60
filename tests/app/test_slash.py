"""The slash commands, through a session and through `stilts chat`."""

import asyncio
import json
from pathlib import Path

import pytest

from stilts.app.slash import is_command
from stilts.app.wiring import Launch
from stilts.core.commands import Cancel, Compact, SlashCommand
from stilts.core.events import CommandFinished, Compacted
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


def test_a_path_is_no_command():
    assert not any(map(is_command, ["/etc/hosts", "/tmp is full", "what is /help", ""]))
    assert all(map(is_command, ["/help", "/note a/b", "/hlep"]))


def test_chat_changes_session_and_leaves(tmp_path):
    stilts("chat", "--name", "first", cwd=tmp_path, stdin="/note One.\n")
    done = stilts("chat", cwd=tmp_path, stdin="/notes\n/resume first\n/notes\n/exit\n/help\n")
    assert done.stdout == "There are no notes. /note adds one.\nOne.\n"
    last = stilts("ask", "--resume-id", "first", "--json", "/notes", cwd=tmp_path).stdout
    assert json.loads(last.splitlines()[-1])["content"] == "One."


async def test_the_manual_lists_every_command(worked):
    page = Path(__file__).parents[2].joinpath("docs/context.md").read_text("utf-8")
    assert await worked.say("/help") in page
