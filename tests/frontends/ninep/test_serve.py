"""`stilts serve` and `stilts 9p` as a user runs them, with the example scripts."""

import json
import os
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.support import cli
from tests.support.ninep import Files
from tests.support.server import call

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.fixture(autouse=True)
def _found_by_scripts(monkeypatch, address):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("STILTS_9P", str(address))


def example(name, *arguments, cwd):
    done = subprocess.run([EXAMPLES / name, *arguments], cwd=cwd, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_a_session_begun_over_9p_is_approved_over_http_and_resumed_by_ask(
    model_server, address, tmp_path, monkeypatch
):
    monkeypatch.setenv("STILTS_TOKEN", "secret")
    model_server.queue(
        call("write_file", path="note.txt", content="hello\n"), "Written.", "A note."
    )
    command = [*cli.COMMAND, "serve", "--9p", address, "--port", "0", "--approve", "ask", "--json"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as server:
        try:
            origin = json.loads(server.stdout.readline())["url"].partition("?")[0]
            headers = {"Authorization": "Bearer secret"}
            web = httpx.Client(
                base_url=f"{origin}api", headers=headers, trust_env=False, timeout=60
            )
            with web, Files.at(address) as files:
                session = files.call("session/new", "model=llama:chosen")
                files.put(f"session/{session}/agent/main/prompt", "Write a note.")
                key = files.waiting(f"session/{session}/agent/main")
                watched = web.get(f"/chats/{session}").text
                assert "Write a note." in watched and key in watched
                web.post(
                    f"/generate/{session}/tools/{key}", json={"allow": True}
                ).raise_for_status()
                assert files.get(f"session/{session}/agent/main/result") == "Written.\n"
                files.remove(files.fid(f"session/{session}"))
            monkeypatch.delenv("STILTS_MODEL")
            done = cli.stilts(
                "ask", "--resume-id", session, "What did you write?", cwd=address.parent
            )
        finally:
            server.terminate()
    assert (done.stdout, (tmp_path / "note.txt").read_text()) == ("A note.\n", "hello\n")
    assert model_server.chats[-1]["model"] == "chosen"
    assert "Write a note." in str(model_server.chats[-1]["messages"])
    assert (server.returncode, address.exists()) == (0, False)


def test_the_one_shot_and_fan_out_examples(files, model_server, tmp_path):
    (folder := tmp_path / "it's $here").mkdir()
    (folder / "a.txt").write_text("Inside.")
    model_server.queue(call("read_file", path="a.txt"))
    model_server.default = lambda body: f"Heard {body['messages'][-1]['content']}"
    assert "Inside." in example("ask.sh", "Read", "it.", cwd=folder)
    answers = example("fan-out.sh", "One?", "--two?", cwd=folder)
    assert answers == "## One?\nHeard One?\n## --two?\nHeard --two?\n"
    assert files.get("session/idx") == ""


def test_the_watcher_example(files, model_server):
    agent = files.agent("approve=ask")
    model_server.queue(call("write_file", path="note.txt", content="hello\n"))
    files.put(f"{agent}/prompt", "Write a note.")
    key = files.waiting(agent)
    command = [EXAMPLES / "watch.sh", agent.split("/")[1]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watcher:
        try:
            assert watcher.stdout.readline() == f"waiting: {key}\n"
            told = next(line for line in watcher.stdout if line.startswith("To answer: "))
            model_server.queue("Done.")
            subprocess.run(told.split()[2:], check=True)
            assert "idle\n" in watcher.stdout
        finally:
            files.put(f"{agent}/ctl", "kill")
    assert watcher.returncode == 0


def test_the_client_lists_writes_long_input_and_says_what_is_wrong(files, tmp_path, address):
    def ninep(*arguments, **options):
        return cli.stilts("9p", *arguments, cwd=tmp_path, **options)

    env = f"session/{files.call('session/new')}/env"
    assert ninep("ls").stdout == "session\n"
    ninep("write", env, stdin=(long := f"A={'é' * 40_000}\n"))
    ninep("write", "--append", env, "B=2")
    assert ninep("read", env).stdout == f"{long}B=2\n"
    for arguments, told in [
        (("read", "session/missing"), "session/missing: file does not exist"),
        (("write", env, "lonely"), "not key=value"),
        (("-a", address.with_name("none"), "ls"), "stilts serve"),
    ]:
        assert told in cli.error_of(done := ninep(*arguments))
        assert done.returncode == 1
