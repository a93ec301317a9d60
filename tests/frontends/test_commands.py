"""The commands that need no conversation: tool, tools, undo, config and doctor."""

import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from stilts.frontends.cli.main import cli
from tests.support.cli import stilts as run_stilts
from tests.support.files import lay_out
from tests.support.server import MockServer, llama_props


@pytest.fixture
def stilts(tmp_path, monkeypatch):
    lay_out(tmp_path, {"app.py": "timeout = 5\n"})
    monkeypatch.chdir(tmp_path)
    return lambda *words, stdin=None: CliRunner().invoke(cli, words, stdin, catch_exceptions=False)


def test_help_names_every_command_and_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "stilts", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert {"ask", "chat", "config", "doctor", "sessions", "tool", "undo"} <= {*done.stdout.split()}
    assert not {"pydantic", "httpx", "numpy", "rich"} & {*done.stderr.split()}


def test_tools_lists_each_with_its_arguments_and_effect(stilts):
    assert "read_file(path, start?, end?)  [read]" in stilts("tools").stdout
    effects = {
        each["name"]: each["effect"] for each in json.loads(stilts("tools", "--json").stdout)
    }
    assert effects.items() >= {"run_shell": "execute", "tool_catalog": "read"}.items()


def test_a_tool_is_run_by_alias_through_use_tool_or_from_stdin(stilts):
    direct = stilts("tool", "open_section", '{"path": "app.py"}')
    wrapped = stilts("tool", "use_tool", '{"name": "read_file", "args": {"path": "app.py"}}')
    piped = stilts("tool", "read_file", "-", stdin='{"path": "app.py"}'.encode("utf-16"))
    assert {(each.exit_code, each.stdout) for each in (direct, wrapped, piped)} == {
        (0, "1: timeout = 5\n")
    }


@pytest.mark.parametrize(
    ("arguments", "status", "expected"),
    [
        (["read_file", "{path"], 2, "not valid JSON"),
        (["read_file", "[1]"], 2, "not a JSON object"),
        (["read_file", r'{"path": "\ud800"}'], 2, "not valid JSON"),
        (["read_file"], 1, "Use read_file(path"),
        (["read_file", '{"path": "../x"}'], 1, "outside the workspace"),
        (["fly"], 1, "There is no tool 'fly'"),
    ],
)
def test_a_refused_tool_gives_one_line(stilts, arguments, status, expected):
    done = stilts("tool", *arguments)
    assert (done.exit_code, done.stdout, done.stderr.count("\n")) == (status, "", 1)
    assert expected in done.stderr


def test_undo_takes_back_a_tools_edit_but_never_the_users(stilts, tmp_path):
    edit = ("tool", "edit_file", '{"path": "app.py", "old": "5", "new": "30"}', "--json")
    assert json.loads(stilts(*edit).stdout)["details"]["paths"] == ["app.py"]
    assert stilts("undo").exit_code == 0
    assert "Nothing to undo" in stilts("undo").stderr
    assert stilts(*edit).exit_code == 0
    lay_out(tmp_path, {"app.py": "mine = 1\n"})
    done = stilts("undo")
    assert (done.exit_code, (tmp_path / "app.py").read_text()) == (1, "mine = 1\n")
    assert "kept     app.py" in done.stdout


def test_config_shows_each_value_with_its_source_and_trusts_a_project(
    stilts, tmp_path, monkeypatch
):
    lay_out(tmp_path, {".stilts/config.toml": 'approve = "all"'})
    monkeypatch.setenv("STILTS_AGENT_MAX_STEPS", "7")
    done = stilts("config")
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert {"agent.max_steps = 7 # STILTS_AGENT_MAX_STEPS", 'approve = "auto" # default'} <= {
        *lines
    }
    assert "stilts config trust" in done.stderr
    assert stilts("config", "trust").stdout == 'approve = "all"\n'
    approve = json.loads(stilts("config", "--json").stdout)["approve"]
    assert approve == {"value": "all", "source": str(tmp_path / ".stilts" / "config.toml")}


def findings(done):
    return {each["subject"]: each for each in json.loads(done.stdout)}


def test_doctor_says_how_to_mend_a_new_or_misconfigured_machine(stilts, home):
    lay_out(home, {"config.toml": "thinking = 'off'"})
    done = stilts("doctor", "--json")
    found = findings(done)
    assert done.exit_code == 1
    assert list(found)[:5] == ["config", "disk", "model", "server", "sandbox"]
    assert "Did you mean think?" in found["config"]["detail"]
    assert "stilts models pull" in found["model"]["detail"]


def test_doctor_tries_the_server(stilts):
    with MockServer(props=llama_props(tools=True)) as server:
        server.queue("Hello.")
        command = ("doctor", "--json", "--model", "llama:mock", "--url", server.url)
        well, ill = stilts(*command), stilts(*command)
    assert findings(well)["model"]["detail"] == "llama:mock: 8,192 tokens, native calls."
    assert (findings(well)["server"]["level"], findings(ill)["server"]["level"]) == ("ok", "fail")
    assert ill.exit_code == 1


def test_a_limit_past_any_count_lists_all_sessions(stilts):
    assert stilts("sessions", "--limit", "9" * 30).exit_code == 0


def test_running_one_tool_loads_no_session(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    done = run_stilts("tool", "calculate", '{"expression": "6 * 7"}', cwd=tmp_path)
    assert "42" in done.stdout and "stilts.agent.executor" in done.stderr
    assert "stilts.agent.session" not in done.stderr


def test_too_much_on_the_stdin_of_a_tool_is_refused(stilts):
    done = stilts("tool", "read_file", "-", stdin=b" " * 50_000_001)
    assert (done.exit_code, "over 50 MB" in done.stderr) == (2, True)
