import os
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stilts.workspace.paths import Workspace
from stilts.workspace.settings import WorkspaceSettings
from stilts.workspace.walk import walk
from tests.support.files import lay_out


def names(root, *folder):
    return [file.name for file in walk(Workspace(root), *folder).files]


def test_rules_come_from_the_repository_above_and_from_folders_below(tmp_path):
    rules = {
        ".git/info/exclude": "mine.txt",
        ".gitignore": "*.log\n/app/out/\n",
        "app/sub/.gitignore": "\ufeff!keep.log\r\n[\r\n",
    }
    files = ["a.py", "a.log", "mine.txt", "out/x", "sub/keep.log", "sub/out/x"]
    lay_out(tmp_path, rules | {f"app/{name}": "" for name in files})
    assert names(tmp_path / "app") == ["a.py", "sub/.gitignore", "sub/keep.log", "sub/out/x"]


def test_rules_above_do_not_count_without_a_repository(tmp_path):
    lay_out(tmp_path, {".gitignore": "*.py", "app/a.py": ""})
    assert names(tmp_path / "app") == ["a.py"]


def test_an_ignored_folder_is_listed_when_asked_for(tmp_path):
    lay_out(tmp_path, {".git/HEAD": "", ".gitignore": "*", "app/a.py": ""})
    assert names(tmp_path / "app") == ["a.py"]
    assert names(tmp_path, tmp_path / "app") == ["app/a.py"]


def test_environments_and_caches_are_never_entered(tmp_path):
    hidden = [".git/HEAD", "env/pyvenv.cfg", "env/lib/x.py", "node_modules/x", "a/__pycache__/x"]
    lay_out(tmp_path, dict.fromkeys([*hidden, "a/b.py"], ""))
    assert names(tmp_path) == ["a/b.py"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_links_are_listed_but_not_followed_and_pipes_are_skipped(tmp_path):
    (tmp_path / "again").symlink_to(".")
    os.mkfifo(tmp_path / "pipe")
    [link] = walk(Workspace(tmp_path)).files
    assert (link.name, link.is_link, link.path) == ("again", True, tmp_path / "again")


@pytest.mark.parametrize(("limit", "expected"), [(1, ["z"]), (2, ["a/deep", "z"])])
def test_the_limit_drops_the_deepest_files_and_says_so(tmp_path, limit, expected):
    lay_out(tmp_path, {"a/deep": "", "z": ""})
    listing = walk(Workspace(tmp_path, WorkspaceSettings(max_files=limit)))
    assert [file.name for file in listing.files] == expected
    assert listing.complete == (limit == 2)


GLOBS = st.builds(
    lambda start, parts, end: start + "/".join(parts) + end,
    st.sampled_from(["", "", "!", "/", "!/"]),
    st.lists(st.sampled_from(["a", "b", "*", "**", "*.c", "x.?", "[ab]"]), min_size=1, max_size=3),
    st.sampled_from(["", "", "/"]),
)


@pytest.mark.skipif(not shutil.which("git"), reason="compares with git")
def test_agrees_with_git(tmp_path):
    git = ["git", "-C", tmp_path, "-c", f"core.excludesFile={os.devnull}"]
    subprocess.run([*git, "init", "-q"], check=True)
    folders = ["", "a/", "b/", "a/a/", "a/b/", "b/a/b/"]
    lay_out(tmp_path, {folder + name: "" for folder in folders for name in ("x.c", "y")})

    @settings(max_examples=60)
    @given(st.lists(GLOBS, max_size=4), st.lists(GLOBS, max_size=2))
    def agree(top, nested):
        lay_out(tmp_path, {".gitignore": "\n".join(top), "a/.gitignore": "\n".join(nested)})
        listed = subprocess.check_output([*git, "ls-files", "-o", "--exclude-standard"], text=True)
        assert names(tmp_path) == sorted(listed.split())

    agree()
