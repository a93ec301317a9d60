"""The MCP client, against a real server."""

import asyncio
import json
import socket
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from stilts.app.config import trust_project
from stilts.core.commands import Cancel, Prompt
from stilts.core.events import ApprovalRequested, Notice, ToolFinished, ToolStarted
from tests.support.cli import COMMAND, stilts
from tests.support.extensions import SERVER, depot, name_servers
from tests.support.model import ScriptedModel, calls, talking_to

TRACK = 'depot__track_parcel {"code": "AB12"}'


def processes_in(pids):
    return [psutil.Process(int(pid)) for pid in pids.read_text().split()]


def are_gone(processes):
    with suppress(psutil.NoSuchProcess):
        _, alive = psutil.wait_procs(processes, timeout=10)
        return all(process.status() == psutil.STATUS_ZOMBIE for process in alive)
    return are_gone(processes)


async def tool(talk, line):
    return await talk.session.command(f"/tool {line}")


async def test_a_server_starts_when_its_tools_are_sought_and_ends_with_the_session(
    home, tmp_path, monkeypatch
):
    monkeypatch.setenv("DEPOT_KEY", "given")
    monkeypatch.setenv("OTHER_KEY", "withheld")
    pids = home / "pids"
    entry = depot("--pids", pids, "--tools", 100) | {"env": {"KEY": "${DEPOT_KEY}"}}
    name_servers(home / "mcp.json", depot=entry)
    track = calls("use_tool", name="depot__track_parcel", args={"code": "AB12", "days": "3"})
    model = ScriptedModel("Hello.", calls("tool_catalog", query="where is a parcel"), track, "Far.")
    async with talking_to(model, tmp_path, approve="ask") as talk:
        await talk.ask("Hello.")
        assert not pids.exists()
        assert (await talk.ask("Where is AB12?")).status == "done"
        found, tracked = talk.seen(ToolFinished)
        assert found.content.startswith("depot__track_parcel: Say where a parcel is")
        assert "maxLength" not in found.content and "pattern" not in found.content
        assert tracked.content == "AB12 reached Tromsø 3 days ago."
        assert "outside the sandbox" in talk.seen(ApprovalRequested)[0].to_json()

        assert "does not match" in (await tool(talk, 'track_parcel {"code": "ab"}')).content
        missing = await tool(talk, 'mcp__depot__track_parcel {"code": "ZZ1"}')
        assert missing.status == "failed" and "No parcel has the code ZZ1" in missing.content
        around = (await tool(talk, "depot.surroundings")).content
        assert around.startswith(f"{home} ") and "given" in around and "withheld" not in around
        overview = (await tool(talk, "tool_catalog")).content
        assert overview.startswith("Query depot for its 105 tools")
        assert len((await tool(talk, "depot__fly")).content) < 500
        [server] = processes_in(pids)
    assert are_gone([server])

    async with talking_to(ScriptedModel(), tmp_path) as talk:
        found = await tool(talk, 'tool_catalog {"query": "count shelf 42"}')
    assert found.content.startswith("depot__count_shelf_42: ")
    assert len(pids.read_text().split()) == 1, "The list was kept, so a search starts nothing."


async def test_a_hundred_tools_cost_few_tokens_and_pins_keep_to_their_budget(home, tmp_path):
    async def declared(window, **settings):
        model = ScriptedModel("Hello.", context_window=window)
        async with talking_to(model, tmp_path, context_window=window, **settings) as talk:
            await talk.ask("Hello.")
            sent = json.dumps(talk.session.setup.inspection().tools)
        return sent, " ".join(notice.content for notice in talk.seen(Notice))

    windows = (4_096, 16_384, 1_000_000)
    before = [len((await declared(window))[0]) for window in windows]
    name_servers(home / "mcp.json", depot=depot("--tools", 100))
    pins = ["depot__track_parcel", "depot__count_shelf_1", "depot__fly"]
    sent, warned = await declared(16_384, extensions__pinned=pins, extensions__pinned_tokens=70)
    assert "depot__track_parcel" in sent and "count_shelf" not in sent
    assert "maxLength" not in sent and '"pattern": "' not in sent
    assert "extensions.pinned_tokens leaves" in warned and "no tool 'depot__fly'" in warned
    for window, usual in zip(windows, before, strict=True):
        sent, _ = await declared(window)
        assert "more tools: depot" in sent
        assert len(sent) - usual <= 100  # No token is shorter than a character.


async def test_a_rule_lets_one_tool_run_unasked_and_what_it_writes_can_be_undone(home, tmp_path):
    name_servers(home / "mcp.json", depot=depot())
    label = calls("depot__print_label", path=str(tmp_path / "label.txt"))
    model = ScriptedModel(label, "Printed.", calls("depot__surroundings"), "I may not.")
    rules = {"depot__print_label": "runs"}
    settings = {"allow": False, "approve": "ask", "permissions__tools": rules}
    async with talking_to(model, tmp_path, **settings) as talk:
        assert (await talk.ask("Print a label.")).changed == ["label.txt"]
        await talk.session.command("/undo")
        assert not (tmp_path / "label.txt").exists()
        assert (await talk.ask("Look around.")).status == "denied"


async def test_a_crash_or_a_hang_costs_one_error_and_the_next_call_works(home, tmp_path):
    name_servers(home / "mcp.json", depot=depot("--pids", pids := home / "pids"))
    async with talking_to(ScriptedModel(), tmp_path, extensions__call_seconds=2) as talk:
        crashed = await tool(talk, "depot__crash")
        assert (
            crashed.content == "The MCP server depot has ended. It last said: The disk is on fire."
        )
        hung = await tool(talk, "depot__hang")
        assert "did not answer in 2 s (extensions.call_seconds)" in hung.content
        assert (await tool(talk, TRACK)).status == "done"
    assert not any(psutil.pid_exists(int(pid)) for pid in pids.read_text().split())


async def test_servers_that_cannot_start_are_each_reported_once(home, tmp_path, nowhere):
    name_servers(
        home / "mcp.json",
        absent={"command": "no-such-program --flag"},
        silent={"command": "sh", "args": ["-c", "echo not json; cat >/dev/null"]},
        refused={"url": f"{nowhere}/mcp?key=secret"},
        odd={"url": "depot/mcp"},
        lost={"command": "sh", "cwd": "nowhere"},
    )
    async with talking_to(ScriptedModel(), tmp_path, extensions__start_seconds=3) as talk:
        for _ in range(2):
            found = await tool(talk, 'tool_catalog {"query": "move_file"}')
            assert found.content.startswith("move_file: ")
        assert "no program 'no-such-program --flag'" in (await tool(talk, "absent__x")).content
    absent, silent, refused, odd, lost = (notice.content for notice in talk.seen(Notice))
    assert 'Its arguments go in "args"' in absent
    assert "did not answer in 3 s (extensions.start_seconds)" in silent
    assert "cannot be reached" in refused and "secret" not in refused
    assert "does not start with http" in odd
    assert "does not exist" in lost


async def test_a_call_can_be_cancelled_while_its_server_starts(home, tmp_path):
    script = f"echo $$ > {home}/pids.new; mv {home}/pids.new {home}/pids; cat >/dev/null"
    name_servers(home / "mcp.json", slow={"command": "sh", "args": ["-c", script]})
    async with talking_to(ScriptedModel(calls("tool_catalog")), tmp_path) as talk:
        run = asyncio.create_task(talk.session.run(Prompt(text="What can you do?")))
        while not (home / "pids").exists():
            await asyncio.sleep(0.05)
        started = processes_in(home / "pids")
        talk.session.send(Cancel())
        assert (await run).status == "canceled"
        assert talk.seen(ToolStarted)
    assert are_gone(started)


async def test_a_server_over_http_gets_its_headers_and_no_proxy(
    home, tmp_path, monkeypatch, nowhere
):
    monkeypatch.setenv("TOKEN", "sesame")
    for name in ("HTTP_PROXY", "http_proxy"):
        monkeypatch.setenv(name, nowhere)
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    with socket.create_server(("127.0.0.1", 0)) as port:
        url = f"http://127.0.0.1:{port.getsockname()[1]}/mcp"
        argv = [sys.executable, SERVER, "--http", str(port.fileno()), "--token", "sesame"]
        server = subprocess.Popen(argv, pass_fds=[port.fileno()])
    entry = {"type": "http", "url": url, "headers": {"Authorization": "Bearer ${TOKEN}"}}
    name_servers(home / "mcp.json", depot=entry, keyless={"url": url})
    try:
        async with talking_to(ScriptedModel(), tmp_path) as talk:
            assert (await tool(talk, TRACK)).content == "AB12 reached Tromsø 1 days ago."
            assert "answered 401. Check its headers" in (await tool(talk, "keyless__hang")).content
            server.kill()
            server.wait()
            assert "cannot be reached" in (await tool(talk, TRACK)).content
    finally:
        server.kill()
        server.wait()


def test_no_process_of_a_stubborn_server_outlives_a_killed_stilts(home, tmp_path):
    name_servers(home / "mcp.json", depot=depot("--stubborn", "--pids", pids := home / "pids"))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([*COMMAND, "chat"], cwd=tmp_path, **pipes) as chat:
        print(f"/tool {TRACK}", file=chat.stdin, flush=True)
        assert "AB12 reached" in chat.stdout.readline()
        started = psutil.Process(chat.pid).children(recursive=True)
        assert set(processes_in(pids)) < set(started)
        chat.kill()
    assert are_gone(started)


async def test_a_project_names_no_server_until_its_file_and_script_are_trusted(tmp_path):
    (script := tmp_path / "serve.py").write_text(SERVER.read_text())
    entry = {"command": sys.executable, "args": ["serve.py", "--pids", "pids.log"]}
    name_servers(tmp_path / ".mcp.json", depot=entry)
    async with talking_to(ScriptedModel(), tmp_path) as talk:
        assert "There is no tool" in (await tool(talk, TRACK)).content
    assert "stilts config trust" in talk.seen(Notice)[0].content

    assert "# serve.py, which it names" in trust_project(tmp_path)
    async with talking_to(ScriptedModel(), tmp_path) as talk:
        script.write_text(SERVER.read_text() + "# Edited.\n")
        assert "changed since it was trusted" in (await tool(talk, TRACK)).content
        assert not (tmp_path / "pids.log").exists()
        script.write_text(SERVER.read_text())
        assert (await tool(talk, TRACK)).status == "done"

    name_servers(tmp_path / ".mcp.json", depot=entry | {"env": {"A": "b"}})
    listed = stilts("tools", cwd=tmp_path)
    assert "stilts config trust" in listed.stderr and "depot" not in listed.stdout


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ('{"mcpServers": {', "not valid JSON"),
        ('{"depot": {"command": "x"}}', 'must hold {"mcpServers"'),
        ('{"mcpServers": {"a": {}}}', 'either a "command" or a "url"'),
        ('{"mcpServers": {"a": {"command": "x", "args": "-v"}}}', "args: Input should be"),
        ('{"mcpServers": {"a": {"command": "${NO_SUCH_VARIABLE}"}}}', "NO_SUCH_VARIABLE"),
        ('{"mcpServers": {"a": {"type": "sse", "url": "x"}}}', "SSE transport"),
    ],
)
async def test_a_wrong_file_or_entry_is_a_warning(home, tmp_path, text, warning):
    (home / "mcp.json").write_text(text)
    async with talking_to(ScriptedModel("Hello."), tmp_path) as talk:
        assert (await talk.ask("Hello.")).status == "done"
    assert talk.events[0].type == "session_opened"
    assert warning in talk.seen(Notice)[0].content


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_the_file_of_another_client_is_read_as_it_was_saved(home, tmp_path, encoding):
    servers = {"a b": {"command": "x", "env": {"PORT": 80}, "timeout": 5}, "c": {"disabled": True}}
    text = json.dumps({"theme": "dark", "servers": servers}, indent=2).replace("\n", "\r\n")
    (home / "other.json").write_bytes(text.encode(encoding))
    async with talking_to(ScriptedModel(), tmp_path, extensions__mcp_files=["other.json"]) as talk:
        added = talk.session.setup.toolbox.catalog.extensions
    assert ([source.name for source in added.sources], added.warnings) == (["a_b"], [])
