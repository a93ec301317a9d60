"""Committing a session's changes, and leaving the user's own where they are."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path, PurePath
from stat import S_ISLNK, S_IXUSR

from stilts.core.errors import StiltsError
from stilts.workspace.journal import Record
from stilts.workspace.snapshots import Change, Version, same

Content = Callable[[Version | None], bytes | None]

_UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")


def own_changes(turns: Iterable[Record]) -> dict[str, list[Change]]:
    """Each file's net change. It is in several parts if the user edited it between turns."""
    found: dict[str, list[Change]] = {}
    for turn in turns:
        for name, change in turn.changes.items():
            parts = found.setdefault(name, [])
            if parts and same(parts[-1].after, change.before):
                change = Change(parts.pop().before, change.after)
            if not (change.of_folder or same(*change)):
                parts.append(change)
    return {name: found[name] for name in sorted(found) if found[name]}


def commit_changes(
    root: Path, changes: Mapping[str, list[Change]], content: Content, message: str
) -> str:
    """The changes are replayed on HEAD in an index of their own. Gives a report."""
    git = _Git(root)
    if not git.succeeds("rev-parse", "--is-inside-work-tree"):
        raise StiltsError(f"{root} is not in a git repository. Run `git init` first.")
    if any(git.succeeds("rev-parse", "--verify", head) for head in _UNDER_WAY):
        raise StiltsError("A merge, pick or revert is under way. Finish it first.")
    names = [name for name in changes if not (PurePath(name).anchor or git.ignores(name))]
    if names and git("diff", "--cached", "--name-only", "--", *names):
        raise StiltsError("You have staged changes to the same files. Commit or unstage them.")
    with tempfile.TemporaryDirectory(prefix="stilts-commit-") as scratch:
        staging = _Git(root, GIT_INDEX_FILE=str(Path(scratch, "index")))
        staging("read-tree", "HEAD" if git.succeeds("rev-parse", "--verify", "HEAD") else "--empty")
        staged = [n for n in names if _stage(staging, n, changes[n], content, Path(scratch))]
        if not staged:
            raise StiltsError("The session's changes are committed already, or git ignores them.")
        # A hook inherits the variables, and its own patterns must work as usual.
        staging("commit", "--quiet", "--file=-", stdin=message.encode(), literal=False)
    git("reset", "--quiet", "--", *staged)
    commit = git("rev-parse", "--short", "HEAD").decode().strip()
    return f"Committed {commit}: {', '.join(staged)}"


def _stage(git: "_Git", name: str, parts: list[Change], content: Content, scratch: Path) -> bool:
    """Whether the file now differs from HEAD's."""
    in_head = git.succeeds("cat-file", "-e", f"HEAD:./{name}")
    path = git.prefix + name
    head = merged = git("cat-file", "--filters", f"HEAD:{path}") if in_head else None
    last = parts[-1].after
    if head == content(last) and not _changes_mode(parts):
        return False
    for before, after in parts:
        merged = _merge(git, name, merged, content(before), content(after), scratch)
    if merged is None or last is None:
        git("update-index", "--force-remove", "--", name)
        return in_head
    filtering = "--no-filters" if S_ISLNK(last.mode) else f"--path={name}"
    blob = git("hash-object", "-w", "--stdin", filtering, stdin=merged).decode().strip()
    git("update-index", "--add", "--replace", "--cacheinfo", _mode(git, name, parts), blob, path)
    return merged != head or _changes_mode(parts)


def _merge(
    git: "_Git", name: str, head: bytes | None, old: bytes | None, new: bytes | None, scratch: Path
) -> bytes | None:
    if head in (old, new):
        return new
    tangled = StiltsError(
        f"In {name}, the session's changes rest on yours, which are not committed."
        " Nothing was committed. Use git for this one."
    )
    if head is None or old is None or new is None:
        raise tangled
    versions = {scratch / "head": head, scratch / "old": old, scratch / "new": new}
    for file, data in versions.items():
        file.write_bytes(data)
    try:
        return git("merge-file", "--stdout", *map(str, versions))
    except StiltsError:
        raise tangled from None


def _changes_mode(parts: list[Change]) -> bool:
    return any(old and new and (old.mode ^ new.mode) & S_IXUSR for old, new in parts)


def _mode(git: "_Git", name: str, parts: list[Change]) -> str:
    mode = parts[-1].after.mode if parts[-1].after else 0
    if S_ISLNK(mode):
        return "120000"
    listed = git("ls-files", "--stage", "--", name)
    if listed.startswith(b"100") and not _changes_mode(parts):
        return listed[:6].decode()  # Windows keeps no executable bit, so git's record counts.
    return "100755" if mode & S_IXUSR else "100644"


class _Git:
    def __init__(self, root: Path, **variables: str) -> None:
        self._root = root
        self._variables = variables

    def __call__(self, *arguments: str, stdin: bytes = b"", literal: bool = True) -> bytes:
        """With `literal`, a name such as `[id].js` is no pattern."""
        try:
            done = subprocess.run(
                ["git", *["--literal-pathspecs"] * literal, *arguments],
                cwd=self._root,
                env=os.environ | self._variables,
                input=stdin,
                capture_output=True,
            )
        except FileNotFoundError:
            raise OSError("git is not installed, or not on the PATH.") from None
        if done.returncode:
            said = (done.stdout + done.stderr).decode(errors="replace").strip()
            raise StiltsError(f"git {arguments[0]} failed. {said[-2000:]}")
        return done.stdout

    @property
    def prefix(self) -> str:
        """The workspace's place in the repository."""
        return os.fsdecode(self("rev-parse", "--show-prefix").rstrip(b"\n"))

    def succeeds(self, *arguments: str, literal: bool = True) -> bool:
        try:
            self(*arguments, literal=literal)
        except StiltsError:
            return False
        return True

    def ignores(self, name: str) -> bool:
        return self.succeeds("check-ignore", "--quiet", f"./{name}", literal=False)
