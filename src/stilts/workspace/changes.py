"""Planned changes to files, applied all together or not at all."""

import os
import secrets
import shutil
import sys
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from stilts.core.errors import ToolError
from stilts.workspace.paths import name_of

SPARES = ".stilts-*.tmp"

Stamp = tuple[int, int] | None
Seen = bytes | Stamp
"""A file as the plan saw it: its bytes if it was read, else its stamp."""


def stamp(path: Path) -> Stamp:
    """Size and time of change, or None if nothing is there."""
    try:
        status = path.lstat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


@dataclass(frozen=True)
class Write:
    path: Path
    data: bytes


@dataclass(frozen=True)
class Move:
    path: Path
    to: Path


@dataclass(frozen=True)
class Delete:
    path: Path


Step = Write | Move | Delete


@dataclass(frozen=True)
class Changeset:
    root: Path
    steps: tuple[Step, ...]
    seen: Mapping[Path, Seen]
    """Every file that the steps touch."""
    diff: str

    @property
    def paths(self) -> tuple[Path, ...]:
        return tuple(self.seen)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._name(path) for path in self.seen)

    @property
    def contents(self) -> tuple[bytes, ...]:
        return tuple(step.data for step in self.steps if isinstance(step, Write))

    def apply(self) -> None:
        for path, seen in self.seen.items():
            if not _is_as_seen(path, seen):
                raise ToolError(
                    f"{self._name(path)} changed after this edit was planned, so nothing was "
                    "written. Read it again."
                )
        with _Transaction() as transaction:
            for step in self.steps:
                try:
                    transaction.perform(step)
                except OSError as error:
                    raise ToolError(
                        f"Cannot change {self._name(step.path)}: {error.strerror or error}. "
                        "Nothing was changed."
                    ) from None

    def _name(self, path: Path) -> str:
        return name_of(path, self.root)


def _is_as_seen(path: Path, seen: Seen) -> bool:
    if Path(os.path.realpath(path.parent)) != path.parent:
        return False  # A folder on the way has become a symlink.
    if not isinstance(seen, bytes):
        return stamp(path) == seen
    try:
        return path.is_file() and not path.is_symlink() and path.read_bytes() == seen
    except OSError:
        return False


class _Transaction:
    """Each step can be undone by a rename or a removal, which works even on a full disk."""

    def __init__(self) -> None:
        self._undo = ExitStack()
        self._spares: list[Path] = []

    def __enter__(self) -> "_Transaction":
        return self

    def __exit__(self, failure: type[BaseException] | None, *_details: object) -> None:
        if failure:
            self._undo.close()
        for spare in self._spares:
            _discard(spare)

    def perform(self, step: Step) -> None:
        match step:
            case Write(path, data):
                self._write(path, data)
            case Move(path, to):
                self._make_folders(to.parent)
                self._rename(path, to)
            case Delete(path):
                self._rename(path, self._spare(path))

    def _write(self, path: Path, data: bytes) -> None:
        self._make_folders(path.parent)
        staged = self._spare(path)
        self._undo.callback(_discard, staged)
        replacing = path.exists()
        with staged.open("xb") as file:
            if replacing:
                _copy_permissions(path, staged)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if replacing:
            backup = self._spare(path)
            shutil.copy2(path, backup)
            staged.replace(path)
            self._undo.callback(backup.replace, path)
        else:
            self._rename(staged, path)

    def _rename(self, path: Path, to: Path) -> None:
        path.rename(to)
        self._undo.callback(to.rename, path)

    def _make_folders(self, folder: Path) -> None:
        absent = takewhile(lambda parent: not parent.exists(), (folder, *folder.parents))
        for parent in reversed(list(absent)):
            parent.mkdir()
            self._undo.callback(parent.rmdir)

    def _spare(self, beside: Path) -> Path:
        self._spares.append(beside.with_name(SPARES.replace("*", secrets.token_hex(8))))
        return self._spares[-1]


def _copy_permissions(source: Path, target: Path) -> None:
    if sys.platform != "win32":
        status = source.stat()
        with suppress(OSError):  # Only root may give a file away.
            os.chown(target, status.st_uid, status.st_gid)
    shutil.copymode(source, target)


def _discard(spare: Path) -> None:
    with suppress(OSError):
        spare.unlink()
