import os
import select
import subprocess
import sys
import time

import pytest

from tests.support import cli
from tests.support.server import MockServer, call, hang, llama_props

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a terminal")


class Terminal:
    def __init__(self, keyboard):
        self._keyboard = keyboard
        self._unread = b""

    def type(self, keys):
        os.write(self._keyboard, keys.encode())

    def await_text(self, text):
        deadline = time.monotonic() + 60
        while text.encode() not in self._unread:
            assert time.monotonic() < deadline, self._unread.decode()
            if select.select([self._keyboard], [], [], 1)[0]:
                self._unread += os.read(self._keyboard, 65536)
        self._unread = self._unread.partition(text.encode())[2]


def test_a_run_is_approved_answered_steered_and_stopped_from_one_prompt(tmp_path, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("PROMPT_TOOLKIT_NO_CPR", "1")
    keyboard, screen = os.openpty()
    terminal, streams = Terminal(keyboard), dict.fromkeys(("stdin", "stdout", "stderr"), screen)
    with MockServer(props=llama_props(tools=True)) as server:
        server.queue(
            call("write_file", path="note.txt", content="hello\n"),
            call("ask_user", question="Which colour?", options=["red", "blue"]),
            hang("Thinking it over"),
        )
        options = f"--approve ask --guidance free -m llama:mock --url {server.url}".split()
        process = subprocess.Popen([*cli.COMMAND, "chat", *options], cwd=tmp_path, **streams)
        try:
            for shown, typed in (
                ("you>", "Write a note.\r"),
                ("Change note.txt (+1 -0)", "a\r"),
                ("unattended?", "y\r"),
                ("2. blue", "2\r"),
                ("over", "Be brief.\r/permit\r"),
                ("write_file runs", "\x03"),
                ("Not sent: Be brief.", "/exit\r"),
            ):
                terminal.await_text(shown)
                terminal.type(typed)
            assert process.wait(60) == 0
        finally:
            process.kill()
            os.close(keyboard)
            os.close(screen)
    assert "answers: blue" in server.chats[-1]["messages"][-1]["content"]
    assert (tmp_path / "note.txt").exists()
