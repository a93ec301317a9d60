"""What a background task changes is not undone, and not lost either."""

import sys
from pathlib import Path

import pytest

from stilts.core.events import Notice
from stilts.workspace.paths import Workspace
from stilts.workspace.undo import History
from tests.support.files import lay_out
from tests.support.model import ScriptedModel, calls, talking_to

FILES = {"a.txt": "one", "src/b.txt": "two", "c.txt": "three"}


@pytest.fixture
def history(tmp_path, home):
    lay_out(tmp_path, FILES)
    return History(Workspace(tmp_path), home / "snapshots")


def kept(notice):
    folder = Path(notice.rpartition(" are in ")[2])
    return {p.relative_to(folder).as_posix(): p.read_text() for p in folder.rglob("*.txt")}


async def test_the_last_version_that_a_call_left_is_kept_through_later_turns(history, tmp_path):
    watch = history.watch()
    async with history.begin("an edit").track([tmp_path / "a.txt"]):
        (tmp_path / "a.txt").write_text("edited")
    for name in ("a.txt", "src/b.txt"):
        (tmp_path / name).unlink()
    for label in ("a command", "another, before which old contents are dropped"):
        async with history.begin(label).track(None):
            pass
    assert kept(watch.close()) == {"a.txt": "edited", "src/b.txt": "two"}


async def test_new_files_and_what_undo_covers_go_unmentioned(history, tmp_path):
    watch = history.watch()
    (tmp_path / "new.txt").touch()
    async with history.begin("a command").track(None):
        (tmp_path / "a.txt").unlink()
    async with history.begin("one that is still running").track(None):
        (tmp_path / "c.txt").unlink()
        assert watch.close() == ""


@pytest.mark.skipif(sys.platform == "win32", reason="uses a POSIX shell")
async def test_a_session_says_where_they_are(tmp_path):
    command = "until test -e go; do sleep 0.01; done; rm -r src; echo x > a.txt"
    model = ScriptedModel(calls("run_shell", command=command, background=True), "Started.")
    async with talking_to(model, tmp_path, FILES) as talk:
        await talk.ask("Start it.")
        (tmp_path / "go").touch()
        await talk.session.command('/tool task_output {"task": 1, "wait": 30}')
    [notice] = [event.content for event in talk.seen(Notice) if "Task 1" in event.content]
    assert kept(notice) == {"a.txt": "one", "src/b.txt": "two"}
