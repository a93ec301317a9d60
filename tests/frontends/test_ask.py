"""`stilts ask` and `stilts chat`, as a user runs them, against a scripted server."""

import json
import os
import signal
import socket
import subprocess
import sys
from functools import partial

import pytest

from tests.support import cli
from tests.support.cli import error_of, events_in, session_of
from tests.support.files import contents, lay_out
from tests.support.server import MockServer, Stream, call, hang, llama_props, say

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs signals or a terminal")
WRITE = call("write_file", path="note.txt", content="hello\n")


@pytest.fixture
def server(monkeypatch):
    with MockServer(props=llama_props(tools=True)) as server:
        monkeypatch.setenv("STILTS_MODEL", "llama:mock")
        monkeypatch.setenv("STILTS_URL", server.url)
        monkeypatch.setenv("STILTS_GUIDANCE", "free")
        yield server


@pytest.fixture
def stilts(tmp_path, server):
    lay_out(tmp_path, {"app.py": "timeout = 5\n"})
    return partial(cli.stilts, cwd=tmp_path)


def test_a_failed_command_is_reported_by_its_last_line(stilts, server):
    code = "print('A warning', flush=True); raise SystemExit('No such table')"
    server.queue(call("run_python", code=code), "It failed.")
    shown = stilts("ask", "--approve", "all", "Run it").stderr
    assert "run_python failed: No such table (exit code 1)" in shown


def said_by_user(server):
    return [m["content"] for m in server.chats[-1]["messages"] if m["role"] == "user"]


def test_only_the_answer_and_its_sources_go_to_stdout(stilts, server, tmp_path):
    before = contents(tmp_path)
    server.queue(call("read_file", path="app.py"), say("It is 5.", thinking="Easy."))
    done = stilts("ask", "What is", "the timeout?")
    assert (done.returncode, done.stdout) == (0, "It is 5.\nSources: app.py:1\n")
    assert "> read_file app.py" in done.stderr
    assert said_by_user(server) == ["What is the timeout?"]
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("words", "stdin", "sent"),
    [
        ([], "Why?\n", "Why?"),
        (["review this"], "-a\r\n+é\r\n".encode("utf-16"), "-a\n+é\n\nreview this"),
    ],
)
def test_the_prompt_may_come_from_stdin_alone_or_as_well(stilts, server, words, stdin, sent):
    server.queue("Fine.")
    assert stilts("ask", *words, stdin=stdin).stdout == "Fine.\n"
    assert said_by_user(server) == [sent]


@pytest.mark.parametrize(
    ("arguments", "stdin", "expected"),
    [
        ([], " \n", "There is no prompt"),
        (["Look"], b"\0\1\2", "Stdin is not text"),
        (["--resume", "Hi"], "", "no session to resume"),
        (["--context-window", "3", "Hi"], "", "--context-window: context_window cannot be 3"),
    ],
)
def test_wrong_use_gives_one_line_and_status_2(stilts, server, arguments, stdin, expected):
    done = stilts("ask", *arguments, stdin=stdin)
    assert (done.returncode, done.stdout, server.requests) == (2, "", [])
    assert expected in error_of(done)


def test_json_prints_only_events_and_the_run_finishes_once(stilts, server):
    server.queue(WRITE, "Done \u2028 now.")
    events = events_in(stilts("ask", "--json", "Write a note.").stdout)
    kinds = [event["type"] for event in events]
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert (kinds[0], kinds[-1], kinds.count("run_finished")) == (
        "session_opened",
        "run_finished",
        1,
    )
    assert (events[-1]["status"], events[-1]["changed"]) == ("done", ["note.txt"])
    assert events[-1]["usage"] == {"promptTokens": 40, "cachedTokens": 0, "outputTokens": 10}


def test_sessions_are_named_listed_and_resumed(stilts, server, monkeypatch):
    server.default = "Noted."
    first = session_of(stilts("ask", "--name", "alpha", "one").stderr)
    monkeypatch.delenv("STILTS_MODEL")
    monkeypatch.delenv("STILTS_URL")
    second = session_of(stilts("ask", "two").stderr)
    stilts("ask", "--resume", "three")
    assert said_by_user(server) == ["two", "three"]
    stilts("ask", "--resume-id", "alpha", "four")
    assert said_by_user(server) == ["one", "four"]
    listed = [line.split() for line in stilts("sessions").stdout.splitlines()]
    assert [(row[0], row[3]) for row in listed] == [(first, "alpha"), (second, "two")]
    shown = json.loads(stilts("sessions", "show", first[:8], "--json").stdout)
    assert [message["content"] for message in shown] == ["one", "Noted.", "four", "Noted."]


def test_chat_keeps_the_conversation_and_each_request_extends_the_last(stilts, server):
    server.queue(call("list_files"), "A.", "B.")
    done = stilts("chat", stdin=b"\xef\xbb\xbfone\r\n\r\ntw\xff\r\n/exit\r\nthree\r\n")
    assert (done.returncode, done.stdout) == (0, "A.\nB.\n")
    assert said_by_user(server) == ["one", "tw\ufffd"]
    last = server.chats[-1]
    for chat in server.chats:
        assert chat["messages"] == last["messages"][: len(chat["messages"])]
        assert chat["tools"] == last["tools"]


def test_an_edit_is_shown_reported_and_undone(stilts, server, tmp_path):
    before = contents(tmp_path)
    server.queue(call("edit_file", path="app.py", old="5", new="30"), "Raised.")
    done = stilts("ask", "Raise the timeout.")
    assert "+timeout = 30" in done.stderr
    assert "Changed: app.py" in done.stderr
    assert "restored app.py" in stilts("undo").stdout
    assert contents(tmp_path) == before


def test_with_no_terminal_asking_means_no(stilts, server, tmp_path):
    server.queue(WRITE, "I may not.")
    done = stilts("ask", "--approve", "ask", "Write a note.")
    assert done.returncode == 1
    assert "no terminal to ask on" in done.stderr
    assert not (tmp_path / "note.txt").exists()


@posix_only
@pytest.mark.parametrize(("typed", "status"), [(b"y\n", 0), (b"\n", 1)])
def test_at_a_terminal_the_user_is_asked(server, tmp_path, typed, status):
    server.queue(WRITE, "So be it.")
    keyboard, terminal = os.openpty()
    command = [*cli.COMMAND, "ask", "--approve", "ask", "Write a note."]
    with subprocess.Popen(command, cwd=tmp_path, stdin=terminal, stderr=terminal) as process:
        os.close(terminal)
        screen = b""
        while b"[N]o" not in screen:
            screen += os.read(keyboard, 4096)
        os.write(keyboard, typed)
        assert process.wait() == status
    os.close(keyboard)
    assert b"+hello" in screen
    assert (tmp_path / "note.txt").exists() is (status == 0)


def test_a_call_that_was_cut_off_is_neither_run_nor_sent_back(stilts, server, tmp_path):
    server.queue(say(calls=[("write_file", '{"path": "big.txt", "content": "HALF')]), "Too big.")
    assert stilts("ask", "Write a lot.").stdout == "Too big.\n"
    assert not (tmp_path / "big.txt").exists()
    assert "HALF" not in json.dumps(server.chats[1])
    assert "smaller" in server.chats[1]["messages"][-1]["content"]


def test_escapes_from_a_model_or_a_file_stay_text(stilts, server):
    nasty = "\x1b]0;title\x07\x1b[2J\x9b1m\r\u202e"
    server.queue(call("write_file", path="a.txt", content=nasty), f"Look: {nasty}!")
    done = stilts("ask", "--name", nasty, "Write it.")
    others = [("tool", "read_file", '{"path": "a.txt"}'), ("sessions",)]
    for text in (done.stdout, done.stderr, *(stilts(*command).stdout for command in others)):
        assert "\\x1b[2J" in text
        assert not set(text) & set("\x1b\x07\x9b\r\u202e")


@pytest.fixture
def dead_url():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unheard.getsockname()[1]}"


@pytest.mark.parametrize("fault", ["unknown model", "dead server", "corrupt GGUF", "bad JSON"])
def test_a_failure_gives_one_line_and_the_session_resumes(
    stilts, server, tmp_path, dead_url, fault
):
    lay_out(tmp_path, {"bad.gguf": b"GGUF\3\0\0\0" + b"\xff" * 64})
    options, named = {
        "unknown model": (["--model", "nonesuch"], "nonesuch"),
        "dead server": (["--url", dead_url], dead_url),
        "corrupt GGUF": (["--model", "bad.gguf"], "bad.gguf"),
        "bad JSON": ([], "JSON"),
    }[fault]
    server.default = Stream([b"data: {oops\n\n"])
    done = stilts("ask", *options, "one")
    assert (done.returncode, done.stdout) == (1, "")
    assert named in error_of(done)
    server.default = "Back."
    assert stilts("ask", "--resume-id", session_of(done.stderr), "two").stdout == "Back.\n"
    assert said_by_user(server) == ["one", "two"]


@posix_only
@pytest.mark.parametrize("so_far", ["", "Once upon"], ids=["in prefill", "in the reply"])
def test_ctrl_c_stops_the_server_and_the_session_resumes(stilts, server, tmp_path, so_far):
    server.queue(hang(so_far), "Back.")
    with subprocess.Popen(
        [*cli.COMMAND, "ask", "--json", "one"],
        cwd=tmp_path,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A test run that was started in the background would pass on its deafness to Ctrl-C.
        preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert server.hanging.wait(60)
        process.send_signal(signal.SIGINT)
        stdout, stderr = process.communicate()
    assert (process.returncode, stderr.splitlines()[1:]) == (130, ["Interrupted."])
    assert [e["status"] for e in events_in(stdout) if e["type"] == "run_finished"] == ["canceled"]
    assert server.disconnected.wait(60)
    assert stilts("ask", "--resume", "two").stdout == "Back.\n"


def test_undo_says_when_the_user_was_there_first(stilts, server, tmp_path):
    server.queue(WRITE, "Written.")
    stilts("ask", "--approve", "all", "Write a note")
    (tmp_path / "note.txt").unlink()
    assert "taken back already" in stilts("undo").stdout
