import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stilts.core.errors import StiltsError
from stilts.workspace import journal, snapshots
from stilts.workspace.paths import Workspace
from stilts.workspace.settings import WorkspaceSettings
from stilts.workspace.undo import History


@pytest.fixture
def root(tmp_path):
    folder = tmp_path / "project"
    write(folder / "a.txt", "one\n")
    write(folder / "src/b.txt", "two\n")
    return folder


@pytest.fixture
def history(root, home):
    return History(Workspace(root), home / "snapshots")


def limited(root, home, **limits):
    return History(Workspace(root, WorkspaceSettings(**limits)), home / "snapshots")


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def state(root):
    def content(path):
        return path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()

    return {path: (path.lstat().st_mode, content(path)) for path in root.rglob("*")}


async def edit(turn, path, text):
    async with turn.track([path]):
        write(path, text)


def test_nothing_is_written_until_something_is_tracked(history, home):
    turn = history.begin("a question")
    assert (turn.changed, turn.diff(), turn.rollback().restored) == ([], "", [])
    with pytest.raises(StiltsError, match="Nothing to undo"):
        history.undo()
    assert not list(home.iterdir())


async def test_undo_takes_back_all_that_a_command_did(history, root, home):
    write(root / ".gitignore", ".env\n")
    write(root / ".env", "KEY=1")
    (root / "empty").mkdir()
    (root / "link").symlink_to("a.txt")
    before = state(root)
    turn = history.begin("tidy up")
    async with turn.track(None):
        (root / "a.txt").chmod(0o755)
        (root / ".env").unlink()
        (root / ".gitignore").write_text("new\n")
        shutil.rmtree(root / "src")
        write(root / "src", "now a file")
        write(root / "new/deep/c.txt", "three")
        write(root / "empty/d.txt", "four")
        (root / "link").unlink()
        (root / "link").symlink_to("elsewhere")
    undone = History(Workspace(root), home / "snapshots").undo()
    assert state(root) == before
    assert undone.label == "tidy up"
    assert undone.restored == [".env", ".gitignore", "a.txt", "link", "src/b.txt"]
    assert undone.removed == ["empty/d.txt", "new/deep/c.txt"]
    assert (undone.kept, turn.warnings) == ([], [])
    assert (home / "snapshots").stat().st_mode & 0o077 == 0


async def test_repeated_undo_goes_back_past_turns_that_changed_nothing(history, root):
    await edit(history.begin("first"), root / "a.txt", "1")
    await edit(history.begin("second"), root / "made/c.txt", "2")
    await edit(history.begin("no change"), root / "a.txt", "1")
    assert [history.undo().label, history.undo().label] == ["second", "first"]
    assert (root / "a.txt").read_text() == "one\n"
    assert not (root / "made").exists()
    with pytest.raises(StiltsError, match="Nothing to undo"):
        history.undo()


async def test_workspaces_have_separate_histories(history, root, home):
    await edit(history.begin("here"), root / "a.txt", "1")
    with pytest.raises(StiltsError, match="Nothing to undo"):
        History(Workspace(root / "src"), home / "snapshots").undo()


async def test_the_users_later_edits_are_kept_and_the_earlier_version_offered(history, root):
    turn = history.begin("edit")
    for name in ("a.txt", "src/b.txt", "new/c.txt"):
        await edit(turn, root / name, "by the turn")
    mine = [write(root / name, "by the user") for name in ("a.txt", "new/c.txt")]
    undone = history.undo()
    assert (undone.kept, undone.restored) == (["a.txt", "new/c.txt"], ["src/b.txt"])
    assert [path.read_text() for path in mine] == ["by the user"] * 2
    assert (undone.earlier / "a.txt").read_text() == "one\n"
    assert str(undone.earlier) in str(undone)


async def test_a_users_edit_between_two_calls_survives(history, root):
    turn = history.begin("edit")
    await edit(turn, root / "a.txt", "first call")
    write(root / "a.txt", "by the user")
    write(root / "mine.txt", "by the user")
    async with turn.track(None):
        write(root / "a.txt", "second call")
    history.undo()
    assert (root / "a.txt").read_text() == (root / "mine.txt").read_text() == "by the user"


async def test_undo_never_writes_through_a_symlink(history, root, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    async with history.begin("delete").track(None):
        (root / "src/b.txt").unlink()
    (root / "src").rmdir()
    (root / "src").symlink_to(outside)
    assert history.undo().kept == ["src/b.txt"]
    assert not list(outside.iterdir())


async def test_a_rollback_names_what_it_could_not_put_back(history, root):
    turn = history.begin("try")
    await edit(turn, root / "a.txt", "draft\n")
    write(root / "a.txt", "the user's own\n")
    assert turn.rollback().outcome.startswith("Could not put back a.txt")


async def test_changed_and_diff_are_net_and_rollback_lets_the_turn_go_on(history, root):
    before = state(root)
    turn = history.begin("try")
    async with turn.track(None):
        await edit(turn, root / "a.txt", "draft\n")
        (root / "image.bin").write_bytes(b"\0\1\2")
    await edit(turn, root / "a.txt", "final\n")
    await edit(turn, root / "src/b.txt", "oops\n")
    await edit(turn, root / "src/b.txt", "two\n")
    assert turn.changed == ["a.txt", "image.bin"]
    assert turn.diff() == "--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-one\n+final\n"
    turn.rollback()
    assert (turn.changed, state(root)) == ([], before)
    await edit(turn, root / "src/b.txt", "again\n")
    assert history.undo().restored == ["src/b.txt"]


@pytest.mark.parametrize("tick_ns", [0, 10**18], ids=["settled", "recent"])
async def test_an_edit_that_keeps_size_and_time_is_seen(history, root, monkeypatch, tick_ns):
    monkeypatch.setattr(snapshots, "_TICK_NS", tick_ns)
    await asyncio.sleep(0.02)
    turn = history.begin("edit")
    written = (root / "a.txt").stat()
    async with turn.track(None):
        write(root / "a.txt", "eno\n")
        os.utime(root / "a.txt", ns=(written.st_atime_ns, written.st_mtime_ns))
    assert turn.changed == ["a.txt"]


async def test_a_failed_or_cancelled_call_is_still_recorded(history, root):
    turn = history.begin("edit")
    with pytest.raises(ValueError, match="failed"):
        async with turn.track(None):
            write(root / "a.txt", "1")
            raise ValueError("failed")

    async def cancelled():
        async with turn.track(None):
            write(root / "c.txt", "2")
            asyncio.current_task().cancel()
            await asyncio.sleep(60)

    with pytest.raises(asyncio.CancelledError):
        await asyncio.create_task(cancelled())
    assert turn.changed == ["a.txt", "c.txt"]
    assert not history.undo().interrupted


async def test_undo_waits_for_a_live_call_and_is_safe_after_a_killed_one(history, root, home):
    program = f"""
import asyncio, pathlib
from stilts.workspace.paths import Workspace
from stilts.workspace.undo import History
root, folder = pathlib.Path({str(root)!r}), pathlib.Path({str(home / "snapshots")!r})
async def main():
    async with History(Workspace(root), folder).begin("cut off").track(None):
        (root / "a.txt").write_text("by the turn")
        await asyncio.sleep(0.4)
        print(flush=True)
        await asyncio.sleep(60)
asyncio.run(main())
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as stilts:
        try:
            stilts.stdout.readline()
            with pytest.raises(StiltsError, match="still running"):
                history.undo()
        finally:
            stilts.kill()
    mine = [write(root / name, "by the user") for name in ("src/b.txt", "mine.txt")]
    undone = history.undo()
    assert (undone.interrupted, undone.restored) == (True, ["a.txt"])
    assert [path.read_text() for path in mine] == ["by the user"] * 2


async def test_two_histories_of_one_workspace_can_work_at_once(history, root, home):
    before = state(root)
    turns = [History(Workspace(root), home / "snapshots").begin(str(n)) for n in range(4)]
    await asyncio.gather(*(edit(turn, root / f"{n}.txt", str(n)) for n, turn in enumerate(turns)))
    assert sorted(history.undo().label for _ in turns) == ["0", "1", "2", "3"]
    assert state(root) == before


async def test_past_the_size_limit_ignored_files_go_last_and_are_never_touched(root, home):
    write(root / ".gitignore", "*.log\n")
    write(root / "code.py", "x" * 60)
    log = write(root / "a.log", "x" * 50)
    history = limited(root, home, max_snapshot_bytes=100)
    turn = history.begin("edit")
    async with turn.track(None):
        write(root / "code.py", "changed")
        write(log, "changed")
        write(root / "huge.bin", "x" * 500)
    undone = history.undo()
    assert (undone.restored, undone.removed) == (["code.py"], ["huge.bin"])
    assert log.read_text() == "changed"
    assert "max_snapshot_bytes" in turn.warnings[0]
    assert "a.log" in turn.warnings[1]


async def test_files_beyond_the_count_limit_are_not_taken_for_new(root, home):
    for number in range(10):
        write(root / f"many/{number}.txt", "old")
    history = limited(root, home, max_files=6)
    turn = history.begin("delete")
    async with turn.track(None):
        shutil.rmtree(root / "src")
        (root / "a.txt").unlink()
    assert history.undo().removed == []
    assert len(list((root / "many").iterdir())) == 10
    assert "max_files" in turn.warnings[0]


@pytest.mark.parametrize("name", ["big.bin", ".git"])
async def test_the_only_copy_of_something_unsaved_is_not_removed(root, home, name):
    write(root / "big.bin", "x" * 500)
    os.utime(write(root / ".git/HEAD", "main"), (1, 1))
    history = limited(root, home, max_snapshot_bytes=100 if name == "big.bin" else 1000)
    turn = history.begin("move")
    async with turn.track(None):
        (root / name).rename(root / "moved")
        write(root / "a.txt", "changed")
    assert history.undo().removed == []
    assert name in turn.warnings[-1]


async def test_caches_and_stilts_own_state_are_left_alone(root):
    log = write(root / "state/sessions.db", "1")
    turn = History(Workspace(root), root / "state/snapshots").begin("test")
    async with turn.track(None):
        write(log, "2")
        write(root / ".pytest_cache/CACHEDIR.TAG", "")
        write(root / "src/__pycache__/b.pyc", "")
    assert (turn.changed, turn.warnings) == ([], [])


async def test_old_turns_and_their_contents_are_pruned(history, root, home, monkeypatch):
    monkeypatch.setattr(journal, "MAX_TURNS", 2)
    for number in range(8):
        await edit(history.begin(str(number)), root / "a.txt", f"version {number}")
    assert len(list(home.glob("snapshots/*/blobs/*"))) == 4
    assert [history.undo().label for _ in range(3)] == ["7", "6", "5"]
    with pytest.raises(StiltsError, match="Nothing to undo"):
        history.undo()


async def test_a_damaged_record_is_reported_once(history, root, home):
    await edit(history.begin("first"), root / "a.txt", "1")
    await edit(history.begin("second"), root / "c.txt", "2")
    max(home.glob("snapshots/*/turns/*")).write_text("{")
    with pytest.raises(StiltsError, match="damaged"):
        history.undo()
    assert history.undo().label == "first"


async def test_no_call_runs_without_its_snapshot(root, home):
    history = History(Workspace(root), write(home / "snapshots", "a file"))
    with pytest.raises(StiltsError, match="Cannot use the snapshots"):
        await edit(history.begin("edit"), root / "a.txt", "changed")
    assert (root / "a.txt").read_text() == "one\n"


steps = st.lists(
    st.tuples(
        st.sampled_from(["a", "b", "a/a", "a/b", "a/a/a"]),
        st.sampled_from(["text", "other", "folder", "link", "nothing"]),
    ),
    max_size=4,
)


def perform(root, steps):
    for name, kind in steps:
        path = root / name
        if any(parent.is_symlink() or parent.is_file() for parent in path.parents):
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(path, ignore_errors=True)
        path.unlink(missing_ok=True)
        if kind == "folder":
            path.mkdir()
        elif kind == "link":
            path.symlink_to("../b")
        elif kind != "nothing":
            path.write_text(kind)


@settings(max_examples=60)
@given(steps, st.lists(steps, max_size=3))
async def test_rollback_reverses_any_sequence_of_calls(start, calls):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "project").resolve()
        root.mkdir()
        perform(root, start)
        before = state(root)
        turn = History(Workspace(root), Path(folder, "state/snapshots")).begin("anything")
        for call in calls:
            async with turn.track(None):
                perform(root, call)
        assert turn.rollback().kept == []
        assert state(root) == before
