"""The real command, with its home or its workspace on a disk that fills."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from stilts.safety import bubblewrap
from tests.support.cli import COMMAND, error_of
from tests.support.disk import Disk
from tests.support.files import contents, lay_out
from tests.support.server import call

pytestmark = pytest.mark.skipif(not bubblewrap.available(), reason="needs bubblewrap")

NO_ROOM = "No space left on device. Make room"
FILES = {"app.py": b"timeout = 5\n", "notes.md": b"# Notes\nThe heron nests here.\n"}
RAISE_IT = {"path": "app.py", "old": "5", "new": "30"}


@dataclass
class User:
    disk: Disk
    home: Path
    project: Path

    def __post_init__(self):
        lay_out(self.disk.seen(self.project), FILES)

    def __call__(self, *arguments):
        env = os.environ | {"STILTS_HOME": str(self.home)}
        return self.disk.stilts(*arguments, cwd=self.project, env=env)

    def tool(self, name, **arguments):
        return self("tool", name, json.dumps(arguments))

    @property
    def files(self):
        return contents(self.disk.seen(self.project))


@pytest.fixture
def disk(tmp_path):
    with Disk(tmp_path / "disk") as disk:
        yield disk


@pytest.fixture
def stilts(disk, tmp_path):
    """Only the home is on the disk."""
    return User(disk, disk.path / "home", tmp_path / "project")


def test_sessions_can_be_read_and_go_on_once_there_is_room(stilts, disk, model_server):
    model_server.queue("First.", "Second.")
    stilts("ask", "--name", "talk", "One")
    disk.fill()
    assert NO_ROOM in error_of(stilts("ask", "--resume", "Refused"))
    assert "First." in stilts("sessions", "export", "talk").stdout
    disk.make_room()
    assert stilts("ask", "--resume", "Two").stdout == "Second.\n"
    sent = [message["content"] for message in model_server.chats[-1]["messages"][1:]]
    assert sent == ["One", "First.", "Two"]


def test_an_answer_that_cannot_be_stored_is_still_shown(stilts, disk, model_server):
    def fill_and_answer(request):
        disk.fill()
        return "It is 5."

    model_server.queue(fill_and_answer, "Yes.")
    done = stilts("ask", "How long?")
    assert (done.returncode, done.stdout) == (1, "It is 5.\n")
    assert NO_ROOM in error_of(done)
    disk.make_room()
    assert stilts("ask", "--resume", "Sure?").stdout == "Yes.\n"
    assert "How long?" in model_server.chats[-1]["messages"][1]["content"]


def test_memories_can_be_read_and_an_export_is_whole_or_absent(stilts, disk):
    stilts("memory", "add", "Releases are cut on Tuesdays")
    disk.fill()
    assert NO_ROOM in error_of(stilts("memory", "add", "Refused"))
    assert NO_ROOM in error_of(stilts("memory", "export", str(disk.path / "export.md")))
    assert not disk.seen(disk.path / "export.md").exists()
    [line] = stilts("memory", "list").stdout.splitlines()
    assert "Tuesdays" in line


@pytest.mark.parametrize("tool", ["search_index", "document_ingest"])
def test_a_cache_that_ran_out_of_room_halfway_is_filled_later(stilts, disk, tool):
    asked = {"query": "heron"} if tool == "search_index" else {"path": "notes.md"}
    disk.fill(leaving=48 << 10)
    refused = stilts.tool(tool, **asked)
    assert refused.returncode == 1 and "disk is full" in refused.stderr
    disk.make_room()
    assert "The heron nests here." in stilts.tool(tool, **asked).stdout


def test_no_edit_is_made_without_its_copy_and_undo_needs_no_room_in_the_home(stilts, disk):
    stilts.tool("edit_file", **RAISE_IT)
    disk.fill()
    assert NO_ROOM in stilts.tool("write_file", path="notes.md", content="Gone.").stderr
    assert stilts("undo").returncode == 0
    assert stilts.files == FILES


def test_in_a_full_workspace_an_edit_changes_nothing_and_an_undo_waits(disk, home):
    stilts = User(disk, home, disk.path / "project")
    stilts.tool("edit_file", **RAISE_IT)
    edited = stilts.files
    disk.fill()
    assert "Nothing was changed" in stilts.tool("write_file", path="notes.md", content="x").stderr
    assert NO_ROOM in error_of(stilts("undo"))
    assert stilts.files == edited != FILES
    disk.make_room()
    assert stilts("undo").returncode == 0
    assert stilts.files == FILES


def test_a_command_that_fills_the_disk_is_reported_and_can_be_undone(disk, model_server):
    stilts = User(disk, disk.path / "home", disk.path / "project")
    model_server.queue(call("run_shell", command="echo 1 > app.py; yes > flood"), "It ran.")
    assert "Changed: app.py, flood" in stilts("ask", "--approve", "all", "Run it").stderr
    assert stilts("undo").returncode == 0
    assert stilts.files == FILES


def test_a_model_can_be_removed_to_make_room_for_a_download(stilts, disk, hub):
    hub.repos["test/other"] = hub.repos["test/tiny"]
    stilts("models", "pull", "test/tiny")
    disk.fill()
    assert NO_ROOM in error_of(stilts("models", "pull", "test/other"))
    assert NO_ROOM in error_of(stilts("models", "pin", "tiny"))
    assert stilts("models", "rm", "tiny").returncode == 0
    disk.make_room()
    assert stilts("models", "pull", "test/other").stdout == "hf:test/other:Q8_0\n"


def test_output_to_a_full_disk_is_one_line(tmp_path):
    with Path("/dev/full").open("w") as full:
        command = [*COMMAND, "config", "example"]
        done = subprocess.run(command, cwd=tmp_path, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and NO_ROOM in error_of(done)
