"""The real command, with its home mounted read-only."""

import json
import subprocess

import pytest

from stilts.core.messages import Message
from stilts.knowledge.memory.memory import Memory
from stilts.knowledge.memory.store import Memories
from stilts.safety import bubblewrap
from stilts.store.sessions import Store
from tests.support.cli import COMMAND, error_of
from tests.support.files import contents, lay_out

pytestmark = pytest.mark.skipif(not bubblewrap.available(), reason="needs bubblewrap")


@pytest.fixture
def stilts(home, tmp_path, model_server):
    lay_out(tmp_path, {"app.py": "timeout = 5\n", ".stilts/config.toml": 'approve = "ask"\n'})

    def run(*arguments):
        mount = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", home, home]
        command, before = [*mount, *COMMAND, *arguments], contents(tmp_path)
        done = subprocess.run(command, cwd=tmp_path, input="", capture_output=True, text=True)
        assert "Traceback" not in done.stderr and contents(tmp_path) == before
        return done

    return run


@pytest.fixture
def used(home, tmp_path):
    Memories(home, tmp_path).add(Memory("Releases are cut on Tuesdays"))
    with Store(home) as store:
        store.read(store.create(tmp_path, "talk")).append(Message.user("Earlier words"))


def test_what_is_stored_can_still_be_read(stilts, used):
    assert "Earlier words" in stilts("sessions", "export", "talk").stdout
    assert "Tuesdays" in stilts("memory", "export").stdout


def test_what_another_process_has_just_written_is_read_too(stilts, home, tmp_path):
    with Store(home) as store:
        store.read(store.create(tmp_path, "talk")).append(Message.user("Fresh words"))
        assert "Fresh words" in stilts("sessions", "show", "talk").stdout


@pytest.mark.parametrize(
    "arguments",
    [
        ("ask", "Hi"),
        ("ask", "--resume", "Hi"),
        ("memory", "add", "New"),
        ("config", "trust"),
        ("tool", "edit_file", json.dumps({"path": "app.py", "old": "5", "new": "6"})),
    ],
    ids=" ".join,
)
def test_a_write_is_refused_in_one_line(stilts, used, home, arguments):
    done = stilts(*arguments)
    [line] = [line for line in done.stderr.splitlines() if not line.startswith("Ignoring")]
    assert done.returncode == 1 and str(home) in line and "Make it writable" in line


def test_a_home_that_was_never_used_is_named(stilts, home):
    assert f"{home / 'sessions.db'}: Read-only file system" in error_of(stilts("ask", "Hi"))


def test_doctor_blames_the_disk_and_goes_on(stilts, used):
    lines = stilts("doctor").stdout.splitlines()
    assert [line for line in lines if line.startswith("fail  disk") and "read-only" in line]
    assert [line for line in lines if "sandbox" in line]
