"""Putting files back, without touching what has changed again since."""

import errno
import os
import shutil
import textwrap
from collections.abc import Callable, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from stat import S_IMODE, S_ISLNK

from stilts.core.errors import StiltsError, cause_and_remedy, is_out_of_room
from stilts.workspace.blobs import Blobs, digest_of, write_whole
from stilts.workspace.snapshots import Change, Version, is_direct, lineage, look, open_content, same


@dataclass(frozen=True)
class Undone:
    label: str
    restored: list[str]
    removed: list[str]
    kept: list[str]
    """Left as they are, because they changed after the turn or could not be written."""
    earlier: Path | None
    """The folder that holds the kept files as they were before the turn, if any existed then."""
    interrupted: bool = False
    """Whether Stilts was killed during one of the turn's calls."""

    @property
    def outcome(self) -> str:
        if not self.kept:
            return "Every file is as it was."
        earlier = f" The earlier versions are in {self.earlier}" if self.earlier else ""
        return f"Could not put back {', '.join(self.kept)}, which changed meanwhile.{earlier}"

    def __str__(self) -> str:
        lines = [
            f"Undoing: {textwrap.shorten(self.label[:200], 80, placeholder=' ...')}",
            *(f"  restored {name}" for name in self.restored),
            *(f"  removed  {name}" for name in self.removed),
            *(f"  kept     {name}, which has changed since" for name in self.kept),
        ]
        if not (self.restored or self.removed or self.kept):
            lines.append("  Its changes had been taken back already.")
        if self.earlier:
            lines.append(f"The earlier versions of the kept files are in {self.earlier}")
        if self.interrupted:
            lines.append("That turn was cut off during a call. Check the files it was working on.")
        return "\n".join(lines)


def put_back(
    root: Path, blobs: Blobs, changes: Mapping[str, Change], *, label: str, earlier: Path
) -> Undone:
    now = {name: _current(root / name, change) for name, change in changes.items()}
    due = {name: change for name, change in changes.items() if not same(now[name], change.before)}
    safe = sorted(name for name in due if same(now[name], due[name].after))
    done = set()
    for name in reversed(safe):
        if _succeeds(name, partial(_clear, root / name, due[name])):
            done.add(name)
    for name in sorted(done):
        if not _succeeds(name, partial(_recreate, root / name, due[name].before, blobs)):
            done.remove(name)
    # Last, or a read-only folder would shut out its own files.
    for name in sorted(done, reverse=True):
        if (before := due[name].before) and before.is_folder:
            with suppress(OSError):
                (root / name).chmod(S_IMODE(before.mode))
    kept = sorted(name for name in due.keys() - done if not due[name].of_folder)
    saved = [_copy_out(due[name].before, blobs, _below(earlier, name)) for name in kept]
    return Undone(
        label,
        restored=_innermost({name for name in done if due[name].before}),
        removed=_innermost({name for name in done if not due[name].before}),
        kept=kept,
        earlier=earlier if any(saved) else None,
    )


def _succeeds(name: str, step: Callable[[], None]) -> bool:
    """Trouble with the whole disk stops the undo, so that it can be made again."""
    try:
        step()
    except OSError as error:
        if is_out_of_room(error) or error.errno == errno.EROFS:
            raise StiltsError(
                f"Cannot undo the change to {name}: {cause_and_remedy(error)}"
            ) from None
        return False
    return True


def _current(path: Path, change: Change) -> Version | None:
    if not (status := look(path)):
        return None
    version = Version.of(status)
    worth_reading = any(end and end.digest and end.size == version.size for end in change)
    if worth_reading and (source := open_content(path, version)):
        with source:
            return version._replace(digest=digest_of(source))
    return version


def _clear(path: Path, change: Change) -> None:
    """Remove what the turn left, unless the earlier version can replace it in one step."""
    before, after = change
    if after is None:
        return
    if after.is_folder:
        if not (before and before.is_folder):
            path.rmdir()
    elif before is None or before.is_folder or S_ISLNK(before.mode):
        path.unlink()


def _recreate(path: Path, version: Version | None, blobs: Blobs) -> None:
    if version is None:
        return
    if not is_direct(path):
        raise NotADirectoryError(path.parent)
    path.parent.mkdir(parents=True, exist_ok=True)
    if version.is_folder:
        path.mkdir(exist_ok=True)
        return
    with blobs.path(str(version.digest)).open("rb") as content:
        if S_ISLNK(version.mode):
            path.symlink_to(os.fsdecode(content.read()))
        else:
            write_whole(path, content, S_IMODE(version.mode))


def _below(folder: Path, name: str) -> Path:
    """The name of a file outside the workspace is absolute, and would lead back to that file."""
    return folder / Path(name).relative_to(Path(name).anchor)


def _copy_out(version: Version | None, blobs: Blobs, path: Path) -> bool:
    if not (version and version.digest and blobs.path(version.digest).exists()):
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(blobs.path(version.digest), path)
    return True


def _innermost(names: Set[str]) -> list[str]:
    """A folder goes without saying when something in it is named."""
    holders = {folder for name in names for folder in lineage(name) if folder != name}
    return sorted(names - holders)
