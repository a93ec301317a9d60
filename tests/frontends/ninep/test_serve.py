"""`stilts serve` and `stilts 9p` as a user runs them, with the example scripts."""

import json
import os
import subprocess
import sys
from pathlib import Path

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
    done = subprocess.run(
        [EXAMPLES / name, *arguments], cwd=cwd, capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_a_session_begun_over_9p_is_approved_in_a_browser_and_resumed_by_ask(
    model_server, browser, address, tmp_path, monkeypatch
):
    def resume():
        return cli.stilts("ask", "--resume-id", session, "What did you write?", cwd=address.parent)

    model_server.queue(
        call("write_file", path="note.txt", content="hello\n"), "Written.", "A note."
    )
    command = [*cli.COMMAND, "serve", "--9p", address, "--port", "0", "--approve", "ask", "--json"]
    with (
        subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as server,
        browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context,
    ):
        try:
            monkeypatch.delenv("STILTS_MODEL")
            (page := context.new_page()).goto(json.loads(server.stdout.readline())["url"])
            with Files.at(address) as files:
                session = files.call("session/new", "model=llama:chosen")
                files.put(f"session/{session}/agent/main/prompt", "Write a note.")
                page.get_by_role("link", name="Write a note.").click()
                assert page.locator(".request .added").inner_text().strip() == "+hello"
                page.get_by_role("button", name="Allow", exact=True).click()
                assert files.get(f"session/{session}/agent/main/result") == "Written.\n"
                assert f"stilts 9p rm session/{session}" in cli.error_of(resume())
                page.locator("#chat-menu").click()
                page.get_by_role("menuitem", name="Continue in a terminal").click()
                page.get_by_text(f"Copied: stilts --resume-id {session}").wait_for()
                assert files.get("session/idx") == ""
            assert resume().stdout == "A note.\n"
            page.get_by_text("A note.", exact=True).wait_for()
        finally:
            server.terminate()
    assert (tmp_path / "note.txt").read_text() == "hello\n"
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


@pytest.mark.parametrize("script", ["ask.sh", "fan-out.sh"])
def test_an_example_declines_what_would_hold_it_up(files, model_server, tmp_path, script):
    model_server.queue(call("web_search", query="tides"))
    model_server.default = lambda body: f"Heard {body['messages'][-1]['content']}"
    assert "Nobody is there to ask." in example(script, "When is high tide?", cwd=tmp_path)


def test_the_watcher_example(files, model_server):
    assert subprocess.run([EXAMPLES / "watch.sh", "nobody"], capture_output=True).returncode == 1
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
