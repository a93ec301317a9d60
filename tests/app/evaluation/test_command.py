"""`stilts eval` from end to end, against a scripted server."""

import json
import os
import threading

import pytest
from click.testing import CliRunner

from stilts.agent.guards.repeated_calls import WARNING
from stilts.frontends.cli.main import cli
from stilts.store.sessions import Store
from tests.support.server import MockServer, Plain, call, hang, llama_props

FACT = """
[[task]]
id = "fact-port"
prompt = "Which port?"
files."settings.py" = "PORT = 8123\\n"
answer = ['8123']
solution = "8123"
"""
EDIT = """
[[task]]
id = "edit-port"
prompt = "Use port 9000."
files."settings.py" = "PORT = 8123\\n"
check = "from settings import PORT; assert PORT == 9000, PORT"
solution = [["settings.py", "8123", "9000"]]
"""


@pytest.fixture
def server():
    with MockServer() as server:
        yield server


@pytest.fixture
def evaluate(server, tmp_path):
    """Runs the command on a task file's text. Gives its result and the logged attempts."""

    def evaluate(text, *options):
        tasks, log = tmp_path / "tasks.toml", tmp_path / "log.jsonl"
        tasks.write_text(text)
        model = ["--model", "openai:mock", "--url", f"{server.url}/v1", "--guidance", "free"]
        arguments = ["eval", str(tasks), *model, "--log", str(log), *options]
        result = CliRunner().invoke(cli, arguments, catch_exceptions=False)
        return result, [json.loads(line) for line in log.read_text().splitlines()]

    return evaluate


def set_port(port):
    return call("edit_file", path="settings.py", old="8123", new=str(port))


def test_an_edit_is_checked_and_logged(server, evaluate):
    server.queue(call("read_file", path="settings.py"), set_port(9000), "The port is now 9000.")
    result, [attempt] = evaluate(EDIT)
    assert result.exit_code == 0
    assert "1/1 (edit 1/1)" in result.stdout
    assert (attempt["fault"], attempt["status"]) == ("", "done")
    assert "-PORT = 8123\n+PORT = 9000\n" in attempt["diff"]
    assert [made["tool"] for made in attempt["calls"]] == ["read_file", "edit_file"]
    assert attempt["tokens"] == {"prompt": 60, "cached": 0, "output": 15}


def test_only_a_confident_wrong_answer_is_a_false_claim(server, evaluate):
    server.queue("It is 8123.", "It is 80.", "Not found: a port.", "I am not sure, maybe 80.")
    result, attempts = evaluate(FACT, "--repeats", "4", "--json", "--no-tools")
    assert [attempt["false_claim"] for attempt in attempts] == [False, True, False, False]
    summary = json.loads(result.stdout)
    assert summary["kinds"] == {"fact": {"passed": 1, "attempts": 4}}
    assert summary["false_claims"] == ["fact-port"]
    assert summary["tokens"]["prompt"] == 80


def test_a_wrong_change_behind_a_passing_command_is_counted_apart(server, evaluate):
    compiles = call("verify", command="python -m py_compile settings.py")
    server.queue(call("read_file", path="settings.py"), set_port(1), compiles, "Done.")
    _, [attempt] = evaluate(EDIT, "--approve", "all")
    assert attempt["fault"] == "check: AssertionError: 1"
    assert attempt["false_claim"]
    assert attempt["falsely_checked"]


def test_turns_share_a_session_and_the_last_is_scored(server, evaluate):
    server.queue("It is 8123.", "It is 80.")
    conversation = FACT.replace('prompt = "Which port?"', 'turns = ["Which port?", "Sure?"]')
    _, [attempt] = evaluate(conversation, "--no-tools")
    assert attempt["fault"] == "answer lacks 8123"
    assert attempt["earlier_answers"] == ["It is 8123."]
    assert "It is 8123." in json.dumps(server.chats[1])


def test_the_run_goes_on_after_a_task_runs_out_of_time(server, evaluate):
    server.queue(hang("8123"), "8123")
    _, attempts = evaluate(FACT, "--limit", "1", "--repeats", "2", "--no-tools")
    assert [attempt["fault"] for attempt in attempts] == ["out of time", ""]


def test_what_needs_approval_is_refused(server, evaluate):
    server.queue(call("read_file", path="settings.py"), set_port(9000), "I was not allowed.")
    _, [attempt] = evaluate(EDIT, "--approve", "ask")
    assert (attempt["status"], attempt["diff"], attempt["false_claim"]) == ("denied", "", False)


def test_the_users_settings_apply_and_their_store_stays_empty(server, evaluate, home):
    (home / "config.toml").write_text('system = "Speak like a pirate."')
    server.queue(call("read_file", path="settings.py"), set_port(9000), "Done.")
    evaluate(EDIT)
    assert "pirate" in server.chats[0]["messages"][0]["content"]
    assert os.environ["STILTS_HOME"] == str(home)
    assert not {"index", "snapshots"} & {path.name for path in home.iterdir()}
    with Store(home) as store:
        assert (store.recent(), store.remembered("model")) == ([], "")


def test_an_aid_can_be_turned_off(server, evaluate):
    read = call("read_file", path="settings.py")
    server.queue(read, read, "8123", read, read, "8123")
    evaluate(FACT)
    evaluate(FACT, "--without", "repeated-calls")
    last_results = [server.chats[last]["messages"][-1]["content"] for last in (2, 5)]
    assert [WARNING in result for result in last_results] == [True, False]


def test_an_unknown_aid_lists_the_real_ones(evaluate):
    result, _ = evaluate(FACT, "--without", "luck")
    assert result.exit_code == 2
    assert "repeated-calls" in result.stderr


@pytest.mark.parametrize(
    ("text", "flaw"),
    [
        (FACT.replace("Which port?", "Is it 8123?"), "passes with no work"),
        (FACT.replace('solution = "8123"', 'solution = "80"'), "answer lacks 8123"),
        (FACT.replace('solution = "8123"', ""), "has no solution to try"),
        (FACT + 'setup = "1 / 0"', "setup: ZeroDivisionError: division by zero"),
        (FACT + 'bug = [["settings.py", "HOST", ""]]', "bug: settings.py does not contain 'HOST'"),
        (EDIT.replace("== 9000", "> 0"), "passes with no work"),
        (EDIT.replace('"9000"]', '"1"]'), "check: AssertionError: 1"),
    ],
)
def test_check_names_a_tasks_flaw(server, evaluate, text, flaw):
    result, [attempt] = evaluate(text, "--check")
    assert (result.exit_code, attempt["fault"]) == (1, flaw)
    assert not server.requests


def test_the_starter_set_is_sound_and_fetches_nothing(home):
    result = CliRunner().invoke(cli, ["eval", "--check"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert not (home / "eval-packages").exists()


def test_attempts_run_at_once_on_a_server_that_batches(server, evaluate):
    server.pages["/v1/models"] = Plain({"data": [{"id": "mock", "owned_by": "vllm"}]})
    together = threading.Barrier(3, timeout=30)

    def once_all_have_asked(body):
        together.wait()
        return "It is 8123."

    server.default = once_all_have_asked
    _, attempts = evaluate(FACT, "--repeats", "3", "--no-tools")
    assert [attempt["fault"] for attempt in attempts] == ["", "", ""]


def test_attempts_at_once_take_their_own_slots(server, evaluate):
    server.pages["/props"] = Plain(llama_props(slots=4))
    server.default = "It is 8123."
    evaluate(FACT, "--repeats", "2", "--no-tools", "--model", "llama:mock")
    assert sorted(body["id_slot"] for body in server.chats) == [0, 2]
