import subprocess
import sys
from pathlib import Path

import pytest

from stilts.workspace.paths import Workspace
from stilts.workspace.undo import History
from tests.support.files import contents, lay_out

DIES_IN_A_BATCH = """
import asyncio, os, pathlib, sys
from stilts.workspace import changes, draft, paths, undo
workspace, steps = paths.Workspace(pathlib.Path.cwd()), int(sys.argv[2])
batch = draft.Draft(workspace)
batch.write("a.txt", "new"), batch.delete("b.txt"), batch.move("c.txt", "deep/c.txt")
batch.write("d.txt", "new")
planned, perform = batch.finish(), changes._Transaction.perform
def dying(transaction, step):
    perform(transaction, step)
    if planned.steps.index(step) == steps:
        os._exit(9)
changes._Transaction.perform = dying
async def main():
    turn = undo.History(workspace, pathlib.Path(sys.argv[1])).begin("")
    async with turn.track(planned.paths, planned.contents):
        planned.apply()
asyncio.run(main())
"""


@pytest.mark.parametrize("steps", range(4))
def test_a_batch_that_was_cut_off_is_taken_back_but_for_the_users_later_work(tmp_path, home, steps):
    lay_out(tmp_path, {f"{name}.txt": name for name in "abcd"})
    before = contents(tmp_path)
    command = [sys.executable, "-c", DIES_IN_A_BATCH, home / "snapshots", str(steps)]
    assert subprocess.run(command, cwd=tmp_path).returncode == 9
    assert contents(tmp_path) != before
    lay_out(tmp_path, {"d.txt": "mine"})
    history = History(Workspace(tmp_path), home / "snapshots")
    assert "taken back" in history.recover()[0]
    assert contents(tmp_path) == before | {"d.txt": contents(tmp_path)["d.txt"]}
    assert ((tmp_path / "d.txt").read_text(), history.recover()) == ("mine", [])


@pytest.mark.skipif(sys.platform == "win32", reason="forks")
def test_nothing_is_lost_to_a_dozen_kills():
    script = Path(__file__).parents[2] / "bench" / "crashes.py"
    done = subprocess.run([sys.executable, script, "--kills", "12"], capture_output=True, text=True)
    assert done.stdout.startswith("12 kills, and nothing lost"), done.stderr
