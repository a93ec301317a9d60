import subprocess

import pytest

from tests.support.files import lay_out
from tests.support.model import ScriptedModel, calls, talking_to

LINES = "".join(f"line {n}\n" for n in range(20))


@pytest.fixture
def git(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "none"))
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.org")

    def git(*arguments):
        return subprocess.check_output(["git", *arguments], cwd=tmp_path, text=True)

    lay_out(tmp_path, {"app/a.txt": LINES, "app/b.txt": "b\n", ".gitignore": "*.log\n"})
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "Start")
    return git


def edit(number, new="theirs"):
    return [calls("edit_file", path="a.txt", old=f"line {number}\n", new=f"{new}\n"), "Done."]


async def test_only_the_sessions_changes_are_shown_and_committed(tmp_path, git):
    root = tmp_path / "app"
    lay_out(root, {"a.txt": LINES.replace("line 0", "mine"), "staged.txt": "s"})
    git("add", "app/staged.txt")
    files = [calls("write_file", path=name, content="x") for name in ("[id].js", "run.log")]
    model = ScriptedModel(*edit(10), *files, calls("delete_file", path="b.txt"), "Done.")
    async with talking_to(model, root) as talk:
        await talk.ask("Reword the tenth line.")
        lay_out(root, {"a.txt": (root / "a.txt").read_text().replace("line 19", "mine too")})
        await talk.ask("Go on.")
        diff = (await talk.session.command("/diff")).content
        assert ("+theirs" in diff, "mine" in diff) == (True, False)
        assert (await talk.session.command("/commit")).content.endswith(": [id].js, a.txt, b.txt")
        assert git("log", "-1", "--format=%s") == "Reword the tenth line.\n"
        assert git("show", "HEAD:app/a.txt") == LINES.replace("line 10", "theirs")
        assert git("status", "--short") == " M app/a.txt\nA  app/staged.txt\n"
        assert (await talk.session.command("/commit")).status == "failed"
        model.queue(calls("edit_file", path="a.txt", old="theirs", new="again"), "Done.")
        await talk.ask("Once more.")
        await talk.session.command("/commit --amend")
    assert git("show", "HEAD:app/a.txt") == LINES.replace("line 10", "again")
    assert git("log", "-1", "--format=%s") == "--amend\n"


async def test_a_change_that_rests_on_the_users_own_is_refused(tmp_path, git):
    lay_out(tmp_path, {"app/a.txt": LINES.replace("line 3", "line 33")})
    async with talking_to(ScriptedModel(*edit(33)), tmp_path / "app") as talk:
        await talk.ask("Go.")
        assert "rest on yours" in (await talk.session.command("/commit")).content
    assert git("log", "--format=%s") == "Start\n"


async def test_another_sessions_and_undone_changes_are_left_out(tmp_path, git):
    async with talking_to(ScriptedModel(*edit(3)), tmp_path / "app") as talk:
        await talk.ask("Go.")
    async with talking_to(ScriptedModel(*edit(9)), tmp_path / "app") as talk:
        await talk.ask("Go.")
        await talk.session.command("/undo")
        assert (await talk.session.command("/diff")).content == "This session has changed nothing."


async def test_a_folder_without_git_is_told_so(tmp_path):
    async with talking_to(ScriptedModel(*edit(3)), tmp_path, {"a.txt": LINES}) as talk:
        await talk.ask("Go.")
        assert "git init" in (await talk.session.command("/commit")).content
