import os
import select
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from tests.support import cli
from tests.support.server import MockServer, Stream, call, hang, llama_props, say

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a terminal")


class Terminal:
    def __init__(self, keyboard):
        self._keyboard = keyboard
        self._unread = b""

    def follow(self, *steps):
        for shown, typed in steps:
            self.await_text(shown)
            os.write(self._keyboard, typed.encode(errors="surrogateescape"))

    def await_text(self, text):
        deadline = time.monotonic() + 60
        while text.encode() not in self._unread:
            assert time.monotonic() < deadline, self._unread.decode(errors="replace")
            if select.select([self._keyboard], [], [], 1)[0]:
                self._unread += os.read(self._keyboard, 65536)
        self._unread = self._unread.partition(text.encode())[2]


@contextmanager
def chatting(server, folder, monkeypatch, command=("chat",)):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("PROMPT_TOOLKIT_NO_CPR", "1")
    keyboard, screen = os.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), screen)
    options = f"--approve ask --guidance free -m llama:mock --url {server.url}".split()
    process = subprocess.Popen([*cli.COMMAND, *command, *options], cwd=folder, **streams)
    try:
        yield Terminal(keyboard), process
    finally:
        process.kill()
        os.close(keyboard)
        os.close(screen)


def test_a_run_is_approved_answered_steered_and_stopped_from_one_prompt(tmp_path, monkeypatch):
    with (
        MockServer(props=llama_props(tools=True)) as server,
        chatting(server, tmp_path, monkeypatch) as (terminal, process),
    ):
        server.queue(
            call("write_file", path="note.txt", content="hello\n"),
            call("ask_user", question="Which colour?", options=["red", "blue"]),
            hang("Thinking it over"),
        )
        terminal.follow(
            ("you>", "Write a note.\r"),
            ("Change note.txt (+1 -0)", "a\r"),
            ("unattended?", "y\r"),
            ("2. blue", "2\r"),
            ("over", "Be brief.\r/permit\r"),
            ("write_file runs", ""),
            ("steer>", "\x03"),  # While a line is printed, this terminal would drop the key.
            ("Not sent: Be brief.", "/exit\r"),
        )
        assert process.wait(60) == 0
    assert "answers: blue" in server.chats[-1]["messages"][-1]["content"]
    assert (tmp_path / "note.txt").exists()


def test_a_stray_byte_a_cancel_and_the_end_of_input_are_all_survived(tmp_path, monkeypatch):
    write = call("write_file", path="note.txt", content="hello\n")
    with (
        MockServer(props=llama_props(tools=True)) as server,
        chatting(server, tmp_path, monkeypatch) as (terminal, process),
    ):
        question = call("ask_user", question="Which colour?")
        server.queue(question, call("delegate", tasks=["Write it."]), write, write)
        terminal.follow(
            ("you>", "Caf\udce9 note.\r"),
            ("Your answer:", "Rosé \udce9\r"),
            ("Allow write_file for child", ""),
            ("+hello", ""),
            ("instead:", "\x03"),
            ("canceled", "/queue Again.\r"),
            ("+hello", ""),
            ("instead:", "\x04"),
        )
        assert process.wait(60) == 0
    assert "answers: Rosé" in server.chats[1]["messages"][-1]["content"]
    assert not (tmp_path / "note.txt").exists()


def test_a_reply_that_is_not_text_is_a_no(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "utf-8:strict")
    with (
        MockServer(props=llama_props(tools=True)) as server,
        chatting(server, tmp_path, monkeypatch, ("ask", "Go.")) as (terminal, _),
    ):
        server.queue(call("write_file", path="note.txt", content="hello\n"), say("I left it."))
        terminal.follow(("instead:", "y\udce9\n"), ("The user said no.", ""))
    assert not (tmp_path / "note.txt").exists()


def test_a_closed_stdin_is_an_empty_script(tmp_path):
    command = ["sh", "-c", '"$@" <&-', "sh", *cli.COMMAND, "chat"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (0, False)


def test_a_slow_prefill_shows_how_far_it_is_and_what_was_cached(tmp_path, monkeypatch):
    progress = {"prompt_progress": {"total": 9000, "cache": 2000, "processed": 4000}}
    with MockServer(props=llama_props(tools=True)) as server:
        server.queue(Stream([progress], "hang"))
        with chatting(server, tmp_path, monkeypatch, ("ask", "Hi.")) as (terminal, process):
            terminal.await_text("Reading the prompt: 4,000 of 9,000 tokens (2,000 cached)")
            assert process.poll() is None
