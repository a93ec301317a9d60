import errno
import os
from itertools import count

import pytest

from stilts.core.errors import ToolError
from stilts.workspace.draft import Draft
from stilts.workspace.paths import Workspace
from tests.support.files import contents, lay_out


@pytest.fixture
def changes(tmp_path):
    lay_out(tmp_path, {"edited": "one\n", "moved": "two\n", "deleted": "three\n"})
    draft = Draft(Workspace(tmp_path))
    draft.replace("edited", "one", "1")
    draft.create("new/deep/file", "4\n")
    draft.move("moved", "elsewhere/")
    draft.delete("deleted")
    return draft.finish()


def test_planning_writes_nothing_and_names_every_file(tmp_path, changes):
    assert set(contents(tmp_path)) == {"edited", "moved", "deleted"}
    assert set(changes.names) == {"edited", "new/deep/file", "moved", "elsewhere/moved", "deleted"}


def test_applying_leaves_no_spare_files(tmp_path, changes):
    changes.apply()
    files = {name: data for name, data in contents(tmp_path).items() if data}
    assert files == {"edited": b"1\n", "new/deep/file": b"4\n", "elsewhere/moved": b"two\n"}


@pytest.mark.parametrize(
    ("operation", "failing"),
    [("fsync", 0), ("fsync", 1), ("mkdir", 1), ("replace", 0), *(("rename", n) for n in range(3))],
)
def test_a_failure_at_any_point_is_rolled_back(tmp_path, changes, monkeypatch, operation, failing):
    before, real, calls = contents(tmp_path), getattr(os, operation), count()

    def flaky(*arguments):
        if next(calls) == failing:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(*arguments)

    monkeypatch.setattr(os, operation, flaky)
    with pytest.raises(ToolError, match=r"No space left.*Nothing was changed"):
        changes.apply()
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["edited", "deleted", "new/deep/file", "elsewhere/moved"])
def test_a_file_changed_since_planning_stops_everything(tmp_path, changes, name):
    lay_out(tmp_path, {name: "own\n"})
    before = contents(tmp_path)
    with pytest.raises(ToolError, match=f"{name} changed after"):
        changes.apply()
    assert contents(tmp_path) == before


def test_a_folder_that_became_a_symlink_is_not_followed(tmp_path, tmp_path_factory, changes):
    outside = tmp_path_factory.mktemp("outside")
    (tmp_path / "new").symlink_to(outside)
    with pytest.raises(ToolError, match="changed after"):
        changes.apply()
    assert contents(outside) == {}
