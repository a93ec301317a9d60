"""The real program, in a real terminal."""

import base64
import shlex
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from tests.frontends.tui.driving import PATIENCE_SECONDS
from tests.support.cli import COMMAND, error_of, stilts
from tests.support.server import MockServer, hang


class Tmux:
    def __init__(self, socket):
        self._command = ["tmux", "-u", "-S", str(socket), "-f", "/dev/null"]

    def __call__(self, *words):
        return subprocess.run([*self._command, *words], capture_output=True, text=True).stdout

    def until(self, holds):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not holds():
            assert time.monotonic() < deadline, self("capture-pane", "-p")
            time.sleep(0.05)

    def sees(self, text):
        self.until(lambda: text in self("capture-pane", "-p", "-J"))

    def flag(self, name):
        return self("display-message", "-p", f"#{{{name}}}").strip() == "1"


@pytest.fixture
def tmux():
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed")
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.
        yield (own := Tmux(Path(folder, "socket")))
        own("kill-server")


def test_a_conversation_with_paste_copy_mouse_and_editor(tmux, tmp_path, home, monkeypatch):
    (editor := home / "editor").write_text(
        '#!/bin/sh\necho Editing; read -r new; echo "$new" >"$1"'
    )
    editor.chmod(0o700)
    monkeypatch.setenv("EDITOR", str(editor))
    with MockServer() as server:
        server.queue("Hello \x1b]2;owned\x07 there.", hang("Slowly"))
        command = shlex.join([*COMMAND, "-m", "openai:mock", "--url", server.url, "--no-tools"])
        script = f'{command}; echo "status $?"; read -r _'
        tmux("new-session", "-d", "-x", "80", "-y", "24", "-c", str(tmp_path), "sh", "-c", script)
        tmux.sees("approve auto")
        assert not tmux.flag("mouse_any_flag"), "Selection belongs to the terminal at first."
        tmux("pipe-pane", f"cat > {shlex.quote(str(output := home / 'output'))}")

        tmux("set-buffer", "one\ntwo", ";", "paste-buffer", "-p", "-d")
        tmux.sees("two")
        tmux("send-keys", "Enter")
        tmux.sees(shown := r"Hello \x1b]2;owned\x07 there.")
        assert [chat["messages"][-1]["content"] for chat in server.chats] == ["one\ntwo"]
        assert "owned" not in tmux("display-message", "-p", "#{pane_title}")

        tmux("send-keys", "/copy", "Enter")
        tmux.until(lambda: tmux("show-buffer") == shown)
        over_ssh = b"\x1b]52;c;" + base64.b64encode(shown.encode())
        tmux.until(lambda: over_ssh in output.read_bytes())

        for key, is_captured in (("F6", True), ("F7", False), ("F7", True)):
            tmux("send-keys", key)
            tmux.until(lambda wanted=is_captured: tmux.flag("mouse_any_flag") == wanted)

        tmux("send-keys", "C-t")
        tmux.sees("Editing")
        assert not tmux.flag("alternate_on") and not tmux.flag("mouse_any_flag")
        tmux("send-keys", "From the editor", "Enter")
        tmux.sees("approve auto")
        tmux.sees("From the editor")
        tmux("send-keys", "Enter")
        tmux.sees("Slowly")
        tmux("send-keys", "Escape")
        tmux.sees("Interrupted.")
        tmux.until(server.disconnected.is_set)

        tmux("send-keys", "C-d")
        tmux.sees("status 0")
        tmux.sees("stilts --resume-id ")
        assert not tmux.flag("alternate_on") and not tmux.flag("mouse_any_flag")


def test_a_session_that_cannot_open_ends_in_one_line(tmux, tmp_path):
    script = f'{shlex.join(COMMAND)} --resume; echo "status $?"; read -r _'
    tmux("new-session", "-d", "-c", str(tmp_path), "sh", "-c", script)
    tmux.sees("status 2")
    tmux.sees("Error: There is no session to resume")


@pytest.mark.parametrize(
    ("words", "advice"), [([], "needs a terminal"), (["-m", "x", "ask"], "go after the command")]
)
def test_what_cannot_be_meant_is_refused(tmp_path, words, advice):
    done = stilts(*words, cwd=tmp_path)
    assert done.returncode == 2 and advice in error_of(done)
