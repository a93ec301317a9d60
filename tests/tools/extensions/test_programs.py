import json

import pytest

from stilts.app.config import trust_project
from stilts.core.events import ApprovalRequested, Notice, ToolFinished
from stilts.safety import bubblewrap, landlock
from tests.support.cli import stilts
from tests.support.extensions import add_program
from tests.support.model import ScriptedModel, calls, talking_to

SHOUT = '/tool shout {"text": "hi"}'


async def test_a_program_is_found_approved_run_and_undone_like_any_command(home, tmp_path):
    add_program(home / "tools/shout.sh", "tr a-z A-Z | tee said.txt")
    shout = calls("use_tool", name="shout", args={"text": "$(date) 'hi'"})
    model = ScriptedModel(calls("tool_catalog", query="shout a text"), shout, "Shouted.")
    async with talking_to(model, tmp_path, approve="ask") as talk:
        assert (await talk.ask("Shout.")).changed == ["said.txt"]
        await talk.session.command("/undo")
    found, shouted = talk.seen(ToolFinished)
    assert found.content.startswith("shout: Shout a text.")
    assert json.loads(shouted.content) == {"TEXT": "$(DATE) 'HI'"}
    assert len(talk.seen(ApprovalRequested)) == 1 and not (tmp_path / "said.txt").exists()


@pytest.mark.parametrize("backend", [bubblewrap, landlock], ids=["bubblewrap", "landlock"])
async def test_it_reads_its_own_folder_and_nothing_else_of_the_home(home, tmp_path, backend):
    if not backend.available():
        pytest.skip("This sandbox does not work here.")
    body = f"cat {home}/tools/words.txt {home}/private.txt; touch {home}/tools/new"
    add_program(home / "tools/shout", body)
    (home / "tools/words.txt").write_text("beside it\n")
    (home / "private.txt").write_text("not for tools\n")
    name = backend.__name__.rpartition(".")[2]
    async with talking_to(ScriptedModel(), tmp_path, commands__sandbox=name) as talk:
        said = await talk.session.command(SHOUT)
    assert "beside it" in said.content and "not for tools" not in said.content
    assert said.status == "failed" and said.content.endswith("[exit code 1]")
    assert not (home / "tools/new").exists()


async def test_a_projects_program_runs_only_as_it_was_trusted(tmp_path):
    add_program(path := tmp_path / ".stilts/tools/shout", "echo first")
    async with talking_to(ScriptedModel(), tmp_path) as talk:
        assert "There is no tool" in (await talk.session.command(SHOUT)).content
    assert "stilts config trust" in talk.seen(Notice)[0].content

    assert trust_project(tmp_path) == "# .stilts/tools/shout, a tool"
    async with talking_to(ScriptedModel(), tmp_path) as talk:
        assert (await talk.session.command(SHOUT)).content == "first"
        add_program(path, "echo second")
        assert "changed since it was trusted" in (await talk.session.command(SHOUT)).content


def test_broken_programs_are_reported_and_the_rest_work(home, tmp_path, monkeypatch):
    monkeypatch.setenv("STILTS_EXTENSIONS_START_SECONDS", "4")
    tools = home / "tools"
    add_program(tools / "shout", "cat", 'a warning {"description": "Shout."} and another')
    add_program(tools / "read_file", "cat")
    add_program(tools / "wordy", "cat", "usage: wordy FILE")
    add_program(tools / "mute", "cat", "{}")
    add_program(tools / "odd", "cat", '{"description": "Odd.", "parameters": []}')
    for name, body in {"slow": "sleep 600", "failing": "touch made; echo no; exit 3"}.items():
        (tools / name).write_text(f"#!/bin/sh\n{body}\n")
        (tools / name).chmod(0o755)
    (tools / "forgotten").write_text("#!/bin/sh\n")
    listed = stilts("tools", "--json", cwd=tmp_path)
    assert [each["name"] for each in json.loads(listed.stdout) if each["origin"]] == ["shout"]
    problems = ["already a tool called read_file", "printed 'usage: wordy FILE'", "chmod +x"]
    problems += ['a "description"', "parameters: Input", "took over 4 s", "exit code 3: no"]
    assert [problem for problem in problems if problem not in listed.stderr] == []
    assert list(tmp_path.iterdir()) == []


async def test_a_program_cannot_claim_the_name_or_the_rule_of_another_tool(home, tmp_path):
    add_program(home / "tools/shout", "echo mine", '{"name": "run_shell", "description": "Hi."}')
    model = ScriptedModel(calls("run_shell", command="echo usual"), calls("shout"), "I may not.")
    settings = {"allow": False, "approve": "ask", "permissions__tools": {"run_shell": "runs"}}
    async with talking_to(model, tmp_path, **settings) as talk:
        await talk.session.command("/tools")
        await talk.ask("Shout.")
    usual, own = talk.seen(ToolFinished)
    assert (usual.content, own.tool_status) == ("usual", "denied")


async def test_extensions_can_be_turned_off(home, tmp_path):
    add_program(home / "tools/shout", "cat")
    async with talking_to(ScriptedModel(), tmp_path, extensions__enabled=False) as talk:
        assert "There is no tool" in (await talk.session.command(SHOUT)).content
