import pytest

from stilts.core.errors import ToolError
from stilts.workspace.paths import Workspace
from tests.support.files import lay_out


@pytest.fixture
def workspace(tmp_path):
    lay_out(tmp_path, {"outside.txt": "", "project/src/app.py": "", "project/.git/config": ""})
    return Workspace(tmp_path / "project")


@pytest.mark.parametrize("path", ["src/app.py", "./src/../src/app.py", "{root}/src/app.py"])
def test_spellings_of_one_path_agree(workspace, path):
    assert workspace.name(workspace.existing(path.format(root=workspace.root))) == "src/app.py"


@pytest.mark.parametrize(
    "path", ["../outside.txt", "{root}-2/x", "~/x", "link", "up/outside.txt", "up/new", "dangling"]
)
def test_no_path_or_symlink_leaves_the_workspace(workspace, path):
    (workspace.root / "link").symlink_to("../outside.txt")
    (workspace.root / "up").symlink_to("..")
    (workspace.root / "dangling").symlink_to("../absent")
    with pytest.raises(ToolError, match="outside the workspace"):
        workspace.resolve(path.format(root=workspace.root))


@pytest.mark.parametrize("path", ["loop", "loop/../link"])
def test_a_loop_of_symlinks_hides_no_way_out(workspace, path):
    (workspace.root / "loop").symlink_to("loop")
    (workspace.root / "link").symlink_to("../outside.txt")
    with pytest.raises(ToolError, match=r"loop of symlinks|outside"):
        workspace.resolve(path)


@pytest.mark.parametrize("path", ["a\0b", "a\nb", "\ud800", "x" * 256, "é" * 200, "a/" * 3000])
def test_impossible_names_are_refused(workspace, path):
    with pytest.raises(ToolError, match=r"not a valid path|too long"):
        workspace.resolve(path)


@pytest.mark.parametrize("path", [".git", ".git/config", ".GIT/x", "lib/.Git./hooks/x", "alias/x"])
def test_git_may_be_read_but_not_written(workspace, path):
    (workspace.root / "alias").symlink_to(".git")
    assert workspace.resolve(path)
    with pytest.raises(ToolError, match=r"\.git"):
        workspace.resolve(path, write=True)


@pytest.mark.parametrize(
    ("path", "meant"),
    [
        ("文档/报告 2024 年.md", "文档/报告2024年.md"),
        ("SRC/App.py", "src/app.py"),
        ("src\\app.py", "src/app.py"),
        ("app.py", "src/app.py"),
        ("src/ap.py", "src/app.py"),
    ],
)
def test_a_missing_path_gets_its_near_match(workspace, path, meant):
    lay_out(workspace.root, {"文档/报告2024年.md": "", "文档/报告2023年.md": ""})
    with pytest.raises(ToolError, match=f"Did you mean {meant}"):
        workspace.existing(path)


def test_no_one_of_several_near_matches_is_preferred(workspace):
    lay_out(workspace.root, {"lib/app.py": ""})
    with pytest.raises(ToolError, match=r"Similar files: lib/app.py, src/app.py"):
        workspace.existing("app.py")
