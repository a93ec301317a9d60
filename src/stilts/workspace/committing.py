"""Committing a session's changes, and leaving the user's own where they are."""

import asyncio
import os
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path, PurePath
from stat import S_ISLNK, S_IXUSR

from stilts.core.errors import StiltsError, ToolError
from stilts.workspace.journal import Record
from stilts.workspace.snapshots import Change, Version, same

Content = Callable[[Version | None], bytes | None]

_UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")
_MOST_NAMED = 10
_GRACE_SECONDS = 3


def own_changes(turns: Iterable[Record]) -> dict[str, list[Change]]:
    """Each file's net change. It is in several parts if the user edited it between turns."""
    return {name: _net(steps) for name, steps in _by_file(turns).items()}


async def commit_changes(
    root: Path, turns: Iterable[Record], content: Content, message: str
) -> str:
    """The changes are replayed on HEAD in an index of their own. Gives a report."""
    git, changes = _Git(root), _by_file(turns)
    with tempfile.TemporaryDirectory(prefix="stilts-commit-", ignore_cleanup_errors=True) as folder:
        staging = _Staging(root, Path(folder), content)
        names = await asyncio.to_thread(_committable, git, changes)
        if not (staged := await asyncio.to_thread(staging.stage, names, changes)):
            raise StiltsError(
                "The session's changes are committed already, ignored, or not in this repository."
            )
        before = git.head
        try:
            await staging.commit(message)
        finally:
            if git.head != before:  # Also when a cancel came during a later hook.
                _catch_up(git, staged)
    left_out = ", ".join(sorted(changes.keys() - set(names))[:_MOST_NAMED])
    note = left_out and f"\nIgnored, or not in this repository: {left_out}"
    return f"Committed {git.head}: {', '.join(staged)}{note}"


def _by_file(turns: Iterable[Record]) -> dict[str, list[Change]]:
    """What each turn did to each file that has a net change."""
    found: dict[str, list[Change]] = {}
    for turn in turns:
        for name, change in turn.changes.items():
            found.setdefault(name, []).append(change)
    return {name: found[name] for name in sorted(found) if _net(found[name])}


def _net(steps: Iterable[Change]) -> list[Change]:
    parts: list[Change] = []
    for change in steps:
        if parts and same(parts[-1].after, change.before):
            change = Change(parts.pop().before, change.after)
        if not (change.of_folder or same(*change)):
            parts.append(change)
    return parts


def _committable(git: "_Git", names: Iterable[str]) -> list[str]:
    if not git.succeeds("rev-parse", "--is-inside-work-tree"):
        raise StiltsError(f"{git.root} is not in a git repository. Run `git init` first.")
    if any(git.succeeds("rev-parse", "--verify", head) for head in _UNDER_WAY):
        raise StiltsError("A merge, pick or revert is under way. Finish it first.")
    names = [name for name in names if git.covers(name)]
    if names and git("diff", "--cached", "--name-only", "--", *names):
        raise StiltsError("You have staged changes to the same files. Commit or unstage them.")
    return names


class _Staging:
    def __init__(self, root: Path, scratch: Path, content: Content) -> None:
        self._git = _Git(root, GIT_INDEX_FILE=str(scratch / "index"))
        self._scratch = scratch
        self._content = content

    def stage(self, names: list[str], changes: Mapping[str, list[Change]]) -> list[str]:
        """Gives the names that now differ from HEAD's."""
        self._git("read-tree", self._git.head or "--empty")
        self._refuse_moves_of_untracked(names, changes)
        return [name for name in names if self._stage(name, changes[name])]

    async def commit(self, message: str) -> None:
        # Not a pipe, which a hook's background process would hold open.
        with tempfile.TemporaryFile() as output:
            process = await asyncio.create_subprocess_exec(
                *("git", "commit", "--quiet", "--file=-"),
                cwd=self._git.root,
                env=self._git.environment,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
            )
            try:
                await process.communicate(message.encode(errors="replace"))
            except asyncio.CancelledError:
                await asyncio.to_thread(_interrupt, process.pid)
                await process.wait()
                raise
            if process.returncode:
                output.seek(0)
                raise _failure("commit", output.read())

    def _refuse_moves_of_untracked(
        self, names: list[str], changes: Mapping[str, list[Change]]
    ) -> None:
        """Under its new name, such a file would pass for one that the session wrote."""
        gone = {
            steps[0].before.digest: name
            for name, steps in changes.items()
            if steps[0].before and steps[0].before.size and not steps[-1].after
        }
        for name in names:
            sources = (gone.get(new.digest) for _, new in changes[name] if new)
            source = next(filter(None, sources), None)
            if source and not (self._git.has_file(source) or self._git.has_file(name)):
                raise _tangled(name)

    def _stage(self, name: str, steps: list[Change]) -> bool:
        git, path = self._git, self._git.prefix + name
        keeps_crlf = git.keeps_crlf(name)

        def store(data: bytes, version: Version) -> str:
            filtering = "--no-filters" if keeps_crlf or S_ISLNK(version.mode) else f"--path={name}"
            return git("hash-object", "-w", "--stdin", filtering, stdin=data).decode().strip()

        @cache
        def checked_out(version: Version | None) -> bytes | None:
            """With the line endings that HEAD's would have, whichever it had on disk."""
            data = self._read(name, version)
            if version is None or data is None or keeps_crlf or S_ISLNK(version.mode):
                return data
            return git("cat-file", "--filters", f"--path={path}", store(data, version))

        reading = "blob" if keeps_crlf else "--filters"
        head = merged = git("cat-file", reading, f"HEAD:{path}") if git.has_file(name) else None
        parts = _net(steps)
        # The user may have committed the earlier turns themselves.
        done = next(
            (n for n in range(len(steps), 0, -1) if checked_out(steps[n - 1][1]) == head), 0
        )
        for before, after in _net(steps[done:]):
            merged = self._merge(name, merged, checked_out(before), checked_out(after))
        if merged == head and not _changes_mode(parts):
            return False
        if merged is None or (last := parts[-1].after) is None:
            git("update-index", "--force-remove", "--", name)
            return head is not None
        entry = (_mode(git, name, parts), store(merged, last), path)
        git("update-index", "--add", "--replace", "--cacheinfo", *entry)
        return True

    def _read(self, name: str, version: Version | None) -> bytes | None:
        try:
            return self._content(version)
        except ToolError:
            raise StiltsError(
                f"{name} is larger than workspace.max_file_bytes, or its saved copy is gone."
                " Nothing was committed. Use git for this one."
            ) from None

    def _merge(
        self, name: str, head: bytes | None, old: bytes | None, new: bytes | None
    ) -> bytes | None:
        if head in (old, new):
            return new
        if head is None or old is None or new is None:
            raise _tangled(name)
        files = [self._scratch / each for each in ("head", "old", "new")]
        for file, data in zip(files, (head, old, new), strict=True):
            file.write_bytes(data)
        try:
            return self._git("merge-file", "--stdout", *map(str, files))
        except StiltsError:
            raise _tangled(name) from None


def _catch_up(git: "_Git", names: list[str]) -> None:
    """Until the user's own index has the commit too, their next commit would revert it."""
    try:
        git("reset", "--quiet", "--", *names)
    except StiltsError as error:
        raise StiltsError(
            f"Committed {git.head}, but git's index is behind."
            f" Before you commit again, run: git reset -- {shlex.join(names)}\n{error}"
        ) from None


def _tangled(name: str) -> StiltsError:
    return StiltsError(
        f"In {name}, the session's changes rest on yours, which are not committed."
        " Nothing was committed. Use git for this one."
    )


def _failure(command: str, said: bytes) -> StiltsError:
    return StiltsError(f"git {command} failed. {said.decode(errors='replace').strip()[-2000:]}")


def _interrupt(pid: int) -> None:
    """As Ctrl-C would, so that a hook can put back the edits that it has stashed."""
    import psutil

    with suppress(psutil.Error):
        git = psutil.Process(pid)
        hooks = git.children(recursive=True)
        for process in (git, *hooks):
            with suppress(psutil.Error):
                process.send_signal(signal.SIGTERM if os.name == "nt" else signal.SIGINT)
        for process in (*psutil.wait_procs(hooks, _GRACE_SECONDS)[1], git):
            with suppress(psutil.Error):
                process.kill()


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
        self.root = root
        self.environment = os.environ | variables

    def __call__(self, *arguments: str, stdin: bytes = b"", literal: bool = True) -> bytes:
        """With `literal`, a name such as `[id].js` is no pattern."""
        try:
            done = subprocess.run(
                ["git", *["--literal-pathspecs"] * literal, *arguments],
                cwd=self.root,
                env=self.environment,
                input=stdin,
                capture_output=True,
            )
        except FileNotFoundError:
            raise OSError("git is not installed, or not on the PATH.") from None
        if done.returncode:
            raise _failure(arguments[0], done.stdout + done.stderr)
        return done.stdout

    @property
    def head(self) -> str:
        """Empty before the first commit."""
        with suppress(StiltsError):
            return self("rev-parse", "--short", "HEAD").decode().strip()
        return ""

    @cached_property
    def prefix(self) -> str:
        """The workspace's place in the repository."""
        return os.fsdecode(self("rev-parse", "--show-prefix").rstrip(b"\n"))

    def succeeds(self, *arguments: str, literal: bool = True) -> bool:
        try:
            self(*arguments, literal=literal)
        except StiltsError:
            return False
        return True

    def covers(self, name: str) -> bool:
        """It is not outside the workspace, in a submodule or other repository, or ignored."""
        path = PurePath(name)
        if path.anchor or any(os.path.lexists(self.root / up / ".git") for up in path.parents[:-1]):
            return False
        return not self.succeeds("check-ignore", "--quiet", f"./{name}", literal=False)

    def has_file(self, name: str) -> bool:
        with suppress(StiltsError):
            return self("cat-file", "-t", f"HEAD:./{name}").strip() == b"blob"
        return False

    def keeps_crlf(self, name: str) -> bool:
        """`git add` leaves the endings of a file that is stored with CRLF. hash-object does not."""
        if not self("ls-files", "--eol", "--", name).startswith((b"i/crlf", b"i/mixed")):
            return False
        return self("check-attr", "filter", "--", name).strip().endswith(b": unspecified")
