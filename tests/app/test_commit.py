import asyncio
import subprocess
import sys

import pytest

from stilts.core.commands import Cancel
from stilts.workspace.recovery import process_key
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
        made, left_out = (await talk.session.command("/commit")).content.split("\n")
        assert (made.endswith(": [id].js, a.txt, b.txt"), left_out[-7:]) == (True, "run.log")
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


def hook(root, name, script):
    file = root / ".git/hooks" / name
    file.write_text(f"#!/bin/sh\n{script}\n")
    file.chmod(0o755)
    return file


async def committed(root, *replies):
    async with talking_to(ScriptedModel(*replies), root) as talk:
        await talk.ask("Go.")
        return await talk.session.command("/commit")


@pytest.mark.parametrize("autocrlf", ["true", "input", "false", "by attribute"])
@pytest.mark.parametrize(("stored", "on_disk"), [("\n", "\n"), ("\n", "\r\n"), ("\r\n", "\r\n")])
async def test_line_endings_are_stored_as_git_add_would(tmp_path, git, autocrlf, stored, on_disk):
    file = tmp_path / "app/a.txt"
    file.write_text(LINES, newline=stored if autocrlf != "false" else on_disk)
    git("commit", "-qam", "Endings", "--allow-empty")
    if autocrlf == "by attribute":
        lay_out(tmp_path, {".git/info/attributes": "* text=auto\n"})
    else:
        git("config", "core.autocrlf", autocrlf)
    file.write_text(LINES.replace("line 0", "mine"), newline=on_disk)
    assert (await committed(tmp_path / "app", *edit(10))).status == "done"
    assert git("show", "--numstat", "--format=") == "1\t1\tapp/a.txt\n"
    assert git("diff", "--numstat") == "1\t1\tapp/a.txt\n"


async def test_turns_that_the_user_has_committed_are_passed_over(tmp_path, git):
    create = calls("write_file", path="c.txt", content="one\n")
    again = [
        calls("edit_file", path="a.txt", old="theirs", new="again"),
        calls("edit_file", path="c.txt", old="one", new="two"),
    ]
    model = ScriptedModel(create, *edit(10), *again, "Done.")
    async with talking_to(model, tmp_path / "app") as talk:
        await talk.ask("Go.")
        git("add", ".")
        git("commit", "-qm", "By hand")
        await talk.ask("Go on.")
        assert (await talk.session.command("/commit")).content.endswith(": a.txt, c.txt")
    assert git("status", "--short") == ""


@pytest.mark.skipif(sys.platform == "win32", reason="needs modes and symlinks")
async def test_renames_modes_and_links_are_committed_as_they_are(tmp_path, git):
    script = "mv a.txt c.txt; chmod +x b.txt; ln -s c.txt link"
    await committed(tmp_path, calls("run_shell", command=f"cd app; {script}"), "Done.")
    assert git("status", "--short") == ""
    assert "rename app/{a.txt => c.txt} (100%)" in git("show", "--summary")
    await committed(tmp_path, calls("run_shell", command="rm -r app; echo x > app"), "Done.")
    assert (git("status", "--short"), git("show", "HEAD:app")) == ("", "x\n")


@pytest.mark.parametrize("name", ["draft.txt", "secrets.log"])
async def test_a_file_of_the_users_is_not_committed_under_a_new_name(tmp_path, git, name):
    lay_out(tmp_path, {name: "mine\n"})
    ended = await committed(tmp_path, calls("move_file", path=name, to="new.txt"), "Done.")
    assert "rest on yours" in ended.content
    assert git("log", "--format=%s") == "Start\n"


async def test_a_submodule_is_not_replaced_by_a_file_inside_it(tmp_path, git):
    git("clone", "-q", ".", "lib")
    git("add", "--no-warn-embedded-repo", "lib")
    git("commit", "-qm", "Library")
    files = [calls("write_file", path=name, content="x") for name in ("lib/new.txt", "own.txt")]
    ended = await committed(tmp_path, *files, "Done.")
    assert git("show", "--name-only", "--format=") == "own.txt\n"
    assert "lib/new.txt" in ended.content.partition("\n")[2]


async def test_the_first_commit_of_a_repository_can_be_made(tmp_path, git):
    git("init", "-q", "fresh")
    model = ScriptedModel(calls("write_file", path="a.txt", content="x"), "Done.")
    async with talking_to(model, tmp_path / "fresh") as talk:
        await talk.ask("字" * 100)
        await talk.session.command("/commit")
    assert git("-C", "fresh", "status", "--short") == ""
    assert git("-C", "fresh", "log", "--format=%s").startswith("字字字")


async def test_a_file_that_is_too_large_is_named(tmp_path, git):
    model = ScriptedModel(calls("run_shell", command="seq 1000 > big.txt"), "Done.")
    async with talking_to(model, tmp_path, workspace__max_file_bytes=1000) as talk:
        await talk.ask("Go.")
        assert "big.txt" in (await talk.session.command("/commit")).content


async def test_after_a_hook_has_failed_the_commit_can_be_tried_again(tmp_path, git):
    failing = hook(tmp_path, "pre-commit", "echo Badly formatted >&2; exit 1")
    async with talking_to(ScriptedModel(*edit(3)), tmp_path / "app") as talk:
        await talk.ask("Go.")
        assert "Badly formatted" in (await talk.session.command("/commit")).content
        assert git("status", "--short") == " M app/a.txt\n"
        failing.unlink()
        assert (await talk.session.command("/commit")).status == "done"


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize(("name", "left"), [("pre-commit", " M app/a.txt\n"), ("post-commit", "")])
async def test_a_cancel_ends_a_hook_and_leaves_the_index_true(tmp_path, git, name, left):
    hook(tmp_path, name, "echo $$ > .git/starting; mv .git/starting .git/began; exec sleep 20")
    async with talking_to(ScriptedModel(*edit(3)), tmp_path / "app") as talk:
        await talk.ask("Go.")
        committing = asyncio.create_task(talk.session.command("/commit"))
        while not (began := tmp_path / ".git/began").exists():
            await asyncio.sleep(0.01)
        talk.session.send(Cancel())
        assert (await committing).status == "canceled"
    assert not process_key(int(began.read_text()))
    assert git("status", "--short") == left


async def test_an_index_that_another_program_has_locked_is_told_of(tmp_path, git):
    (tmp_path / ".git/index.lock").touch()
    ended = await committed(tmp_path / "app", *edit(3))
    assert (ended.status, "git reset -- a.txt" in ended.content) == ("failed", True)
    assert git("log", "--format=%s") == "Go.\nStart\n"
