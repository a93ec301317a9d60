"""`stilts acp`, as the SDK's client meets it."""

import asyncio
import base64
import os
import socket
import subprocess
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stilts.app.hub import Hub
from stilts.app.wiring import Launch
from stilts.workspace.diff import split_lines, unified_diff
from tests.support import cli
from tests.support.extensions import depot
from tests.support.files import lay_out
from tests.support.server import call, hang, refuse, say

acp = pytest.importorskip("acp")

from acp import RequestError, schema  # noqa: E402

from stilts.frontends.acp.agent import Agent  # noqa: E402
from stilts.frontends.acp.diffs import hunks_in  # noqa: E402
from stilts.frontends.acp.prompts import command_for  # noqa: E402

EDIT = call("edit_file", path="app.py", old="5", new="30")


class Editor:
    """It picks the option `choice`. With None, it leaves the request open."""

    def __init__(self):
        self.choice = "once"
        self.updates, self.requests = [], []
        self.is_asked = asyncio.Event()

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.requests.append((tool_call, options))
        self.is_asked.set()
        if self.choice is None:
            await asyncio.Future()
        outcome = schema.AllowedOutcome(outcome="selected", option_id=self.choice)
        return schema.RequestPermissionResponse(outcome=outcome)

    def seen(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(update.content.text for update in self.seen(kind))

    async def start(self, agent, folder, **options):
        self.agent = agent
        await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
        self.session = await agent.new_session(cwd=str(folder), **{"mcp_servers": []} | options)
        self.id = self.session.session_id
        return self

    async def say(self, text):
        prompt = [schema.TextContentBlock(text=text)]
        return (await self.agent.prompt(session_id=self.id, prompt=prompt)).stop_reason


@asynccontextmanager
async def connected(folder, **options):
    """Over a pair of sockets, which is the same JSON without a process to start."""
    near, far = socket.socketpair()
    (near_in, near_out), (far_in, far_out) = [
        await asyncio.open_connection(sock=end) for end in (near, far)
    ]
    async with Hub(Launch(asks_consent=True)) as hub:
        serving = asyncio.create_task(acp.run_agent(partial(Agent, hub), far_out, far_in))
        agent = acp.connect_to_agent(editor := Editor(), near_out, near_in)
        try:
            yield await editor.start(agent, folder, **options)
        finally:
            await agent.close()
            near_out.close()
            await serving
            far_out.close()


@pytest.fixture
async def editor(tmp_path, model_server):
    lay_out(tmp_path, {"app.py": "timeout = 5\n"})
    async with connected(tmp_path) as editor:
        yield editor


async def test_a_session_streams_and_another_process_loads_it(model_server, tmp_path):
    def spawned(editor):
        patience = {"shutdown_timeout": 60}
        return acp.spawn_agent_process(
            editor, *cli.COMMAND, "acp", env=os.environ, transport_kwargs=patience
        )

    lay_out(tmp_path, {"app.py": "timeout = 5\n"})
    model_server.queue(EDIT, say("It is 30 now.", thinking="Easy."), "Yes.")
    async with spawned(first := Editor()) as (agent, process):
        await first.start(agent, tmp_path)
        assert await first.say("Raise the timeout.") == "end_turn"
    assert process.returncode == 0
    assert len(first.seen("agent_message_chunk")) > 2
    assert first.text() == "It is 30 now.\n\nChanged: `app.py`\n\n"
    assert first.text("agent_thought_chunk") == "Easy."

    async with spawned(second := Editor()) as (second.agent, _):
        offered = await second.agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
        [listed] = (await second.agent.list_sessions(cwd=str(tmp_path))).sessions
        assert offered.agent_capabilities.load_session and listed.title == "Raise the timeout."
        second.id = listed.session_id
        await second.agent.load_session(cwd=str(tmp_path), session_id=second.id, mcp_servers=[])
        assert second.text("user_message_chunk") == "Raise the timeout."
        assert (second.text(), second.text("agent_thought_chunk")) == (first.text(), "Easy.")
        await second.say("Sure?")
    assert "Raise the timeout." in str(model_server.chats[-1])
    for each in (first, second):
        [diff] = each.seen("tool_call_update")[0].content
        assert (diff.old_text, diff.new_text) == ("timeout = 5\n", "timeout = 30\n")
        assert diff.path == str(tmp_path / "app.py")


async def test_a_loaded_session_leaves_out_an_answer_that_was_withdrawn(
    editor, model_server, tmp_path
):
    model_server.queue("It is set in app.py:12.", "I do not know.")
    await editor.say("Where is the limit set?")
    assert "withdrawn" in editor.text()
    editor.updates.clear()
    await editor.agent.load_session(cwd=str(tmp_path), session_id=editor.id, mcp_servers=[])
    assert editor.text() == "I do not know."


@pytest.mark.parametrize(
    ("choice", "asked", "ends"),
    [
        ("once", 2, "completed"),
        ("session", 1, "completed"),
        ("reject", 2, "failed"),
        ("?", 2, "failed"),
    ],
)
async def test_a_permission_request_shows_the_diff(editor, model_server, choice, asked, ends):
    await editor.agent.set_session_mode(session_id=editor.id, mode_id="ask")
    model_server.queue(EDIT, call("edit_file", path="app.py", old="timeout", new="wait"), "Well.")
    editor.choice = choice
    assert await editor.say("Change it.") == "end_turn"
    subject, options = editor.requests[0]
    assert [option.kind for option in options] == ["allow_once", "allow_always", "reject_once"]
    first, second = editor.seen("tool_call")
    assert subject.tool_call_id == first.tool_call_id != second.tool_call_id
    assert (first.kind, subject.content[1].new_text) == ("edit", "timeout = 30\n")
    assert (len(editor.requests), editor.seen("tool_call_update")[-1].status) == (asked, ends)


@pytest.mark.parametrize("during", ["reply", "request", "/approve all"])
async def test_a_cancelled_turn_says_so_and_the_session_goes_on(editor, model_server, during):
    await editor.agent.set_session_mode(session_id=editor.id, mode_id="ask")
    model_server.queue(*{"reply": [hang()], "request": [EDIT]}.get(during, []), "Here.")
    editor.choice = None
    turn = asyncio.create_task(editor.say(during))
    await (
        asyncio.to_thread(model_server.hanging.wait)
        if during == "reply"
        else editor.is_asked.wait()
    )
    await editor.agent.cancel(session_id=editor.id)
    assert (await turn, await editor.say("Still there?")) == ("cancelled", "end_turn")
    assert editor.text().endswith("Here.")


async def test_plan_mode_only_reads_and_the_plan_is_shown(editor, model_server, tmp_path):
    assert [mode.id for mode in editor.session.modes.available_modes] == [
        "ask",
        "auto",
        "all",
        "plan",
    ]
    await editor.agent.set_session_mode(session_id=editor.id, mode_id="plan")
    model_server.queue(EDIT, "1. Raise it\n2. Test")
    await editor.say("Raise the timeout.")
    assert (tmp_path / "app.py").read_text() == "timeout = 5\n"
    model_server.queue(EDIT, call("plan", steps="- [x] Raise it\n- [ ] Test"), "Raised.")
    await editor.say("/plan accept")
    entries = [(entry.content, entry.status) for entry in editor.seen("plan")[-1].entries]
    assert entries == [("Raise it", "completed"), ("Test", "pending")]
    assert editor.seen("current_mode_update")[-1].current_mode_id == "auto"
    while not (offers := editor.seen("available_commands_update")):
        await asyncio.sleep(0.01)
    assert {"plan", "undo"} <= {command.name for command in offers[0].available_commands}


@pytest.mark.parametrize(
    ("options", "told"), [(["red", "blue"], "answers: blue"), ([], "no answer")]
)
async def test_a_question_is_put_by_its_options_or_else_shown(editor, model_server, options, told):
    model_server.queue(call("ask_user", question="Which colour?", options=options), "Good.")
    editor.choice = "2"
    await editor.say("Paint it.")
    assert told in model_server.chats[-1]["messages"][-1]["content"]
    assert ("Which colour?" in editor.text()) == (not options)


async def test_what_goes_wrong_is_an_error_with_its_reason(editor, model_server, tmp_path):
    agent = editor.agent
    model_server.queue(refuse(400, "No such thing"))
    for attempt, told in [
        (lambda: editor.say("Go."), "No such thing"),
        (lambda: editor.say(" "), "no text"),
        (lambda: agent.new_session(cwd="relative", mcp_servers=[]), "absolute"),
        (
            lambda: agent.load_session(cwd=str(tmp_path), session_id="x", mcp_servers=[]),
            "No session",
        ),
        (lambda: agent.set_session_mode(session_id=editor.id, mode_id="wild"), "no mode"),
    ]:
        with pytest.raises(RequestError, match=told):
            await attempt()
    await agent.close_session(session_id=editor.id)
    with pytest.raises(RequestError, match="not found"):
        await editor.say("Go.")


@pytest.mark.skipif(os.name != "posix", reason="elsewhere the SDK takes any stream")
def test_without_an_editor_it_says_how_to_start_it():
    done = subprocess.run([*cli.COMMAND, "acp"], stdin=subprocess.DEVNULL, capture_output=True)
    assert (done.returncode, b"An editor starts this" in done.stderr) == (2, True)


async def test_the_editors_mcp_server_gives_tools(model_server, tmp_path):
    server = schema.McpServerStdio(name="depot", env=[], **depot())
    model_server.queue(call("use_tool", name="depot__track_parcel", args={"code": "AB1"}), "There.")
    async with connected(tmp_path, mcp_servers=[server]) as editor:
        await editor.say("Where is it?")
    assert "AB1 reached" in editor.seen("tool_call_update")[-1].content[0].content.text


def test_a_prompts_files_are_named_attached_or_given_as_material(tmp_path):
    lay_out(tmp_path, {"project/a b.py": "saved\n", "outside.txt": "far\n"})
    inside, outside = tmp_path / "project/a b.py", tmp_path / "outside.txt"

    def embedded(text):
        held = schema.TextResourceContents(uri=f"{inside.as_uri()}#L1", text=text)
        return schema.EmbeddedResourceContentBlock(resource=held)

    blocks = [
        schema.TextContentBlock(text="Compare"),
        *(schema.ResourceContentBlock(name="x", uri=path.as_uri()) for path in (inside, outside)),
        *map(embedded, ("saved\n", "selected")),
        schema.ImageContentBlock(data=base64.b64encode(b"picture").decode(), mime_type="image/png"),
    ]
    prompt = command_for(blocks, inside.parent, tmp_path)
    assert prompt.text == "Compare a b.py outside.txt a b.py a b.py"
    assert prompt.material == "a b.py:\nselected"
    assert [Path(path).read_text() for path in prompt.attachments] == ["far\n", "picture"]


tricky = ["a\n", "b\n", "\n", "-- x\n", "++ y\n", "@@ -1 +1 @@\n", "\\ z\n", "c\r\n", "end"]
texts = st.lists(st.sampled_from(tricky), max_size=20).map("".join)


@given(texts, texts)
def test_the_hunks_of_a_diff_turn_the_old_text_into_the_new(old, new):
    diff = unified_diff("f", "f", old, new) + unified_diff(None, "g", "", "made\n")
    *hunks, made = hunks_in(diff, Path("/"))
    lines = split_lines(old)
    for hunk in hunks:
        span = slice(hunk.line - 1, hunk.line - 1 + len(split_lines(hunk.old)))
        assert "".join(lines[span]) == hunk.old
        lines[span] = split_lines(hunk.new)
    assert ("".join(lines), made.path.name, made.old) == (new, "g", None)
