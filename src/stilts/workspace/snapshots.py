"""The state of a workspace at one moment, and what changed between two such states."""

import io
import os
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from stat import S_ISDIR, S_ISLNK, S_ISREG
from typing import IO, NamedTuple

from stilts.core.errors import is_out_of_room
from stilts.workspace.blobs import Blobs
from stilts.workspace.paths import Workspace
from stilts.workspace.walk import walk

_LEFT_ALONE = frozenset({".git", ".hg", ".svn", "node_modules", "__pycache__", ".tox", ".nox"})
_MARKS_OF_A_GENERATED_FOLDER = frozenset({"pyvenv.cfg", "CACHEDIR.TAG"})
# The coarsest file times in common use. Within one tick, an edit can leave the stamp as it was.
_TICK_NS = 2_000_000_000


class Version(NamedTuple):
    """A file, symlink or folder as it was seen."""

    mode: int
    size: int = 0
    modified_ns: int = 0
    touched_ns: int = 0
    """When it last changed in any way. Unlike `modified_ns`, a program cannot set it back."""
    inode: int = 0
    digest: str | None = None
    """None if its content was not saved."""

    @classmethod
    def of(cls, status: os.stat_result) -> "Version":
        if S_ISDIR(status.st_mode):
            return cls(status.st_mode, digest="")
        touched_ns = max(status.st_mtime_ns, status.st_ctime_ns)
        return cls(status.st_mode, status.st_size, status.st_mtime_ns, touched_ns, status.st_ino)

    @property
    def stamp(self) -> tuple[int, ...]:
        """All that is known of it without reading it."""
        return self[:5]

    @property
    def is_folder(self) -> bool:
        return S_ISDIR(self.mode)


class Change(NamedTuple):
    """None stands for absent."""

    before: Version | None
    after: Version | None

    @property
    def of_folder(self) -> bool:
        return all(version is None or version.is_folder for version in self)


def same(one: Version | None, other: Version | None) -> bool:
    if one is None or other is None:
        return one is other
    if one.digest is None or other.digest is None:
        return one.stamp == other.stamp
    return (one.mode, one.digest) == (other.mode, other.digest)


@dataclass
class Snapshot:
    names: list[str] | None
    """What was looked at, or None for the whole workspace."""
    taken_ns: int = field(default_factory=time.time_ns)
    versions: dict[str, Version] = field(default_factory=dict)
    unlisted: set[str] = field(default_factory=set)
    """Folders whose contents are not all known."""
    limit: str = ""
    """The setting that stopped it short, if any did."""
    intended: list[str] | None = None
    """Before an edit, the digests of all that it is about to write."""

    def was_absent(self, name: str) -> bool:
        return name not in self.versions and self.unlisted.isdisjoint(("", *lineage(name)))

    def settled(self) -> dict[str, Version]:
        """The saved versions whose stamp is sure to change if their content does."""
        return {
            name: version
            for name, version in self.versions.items()
            if version.digest and version.touched_ns < self.taken_ns - _TICK_NS
        }


@dataclass(frozen=True)
class Scanner:
    workspace: Workspace
    blobs: Blobs
    own_folder: Path
    """Stilts's state, which is left out if it lies in the workspace."""

    def take(
        self, names: list[str] | None, known: Mapping[str, Version], *, if_room: bool = False
    ) -> Snapshot:
        """Save the named files, or all. A file whose stamp is in `known` is not read again.

        With `if_room`, a file that the disk cannot take is known by its stamp alone.
        """
        snapshot = Snapshot(names)
        if names is None:
            first = {part for file in walk(self.workspace).files for part in lineage(file.name)}
            self._list(snapshot, first)
        else:
            first = {part for name in names for part in lineage(name)}
            snapshot.versions = self._look_up(first)
        self._save(snapshot, first, known, if_room)
        return snapshot

    def changes(self, before: Snapshot, after: Snapshot) -> Iterator[tuple[str, Change]]:
        unseen = before.versions.keys() - after.versions.keys()
        now = after.versions | self._look_up(unseen)
        for name in before.versions.keys() | now.keys():
            change = Change(before.versions.get(name), now.get(name))
            if not same(*change) and (change.before or before.was_absent(name)):
                yield name, change

    def _look_up(self, names: Iterable[str]) -> dict[str, Version]:
        found = ((name, look(self.workspace.root / name)) for name in names)
        return {name: Version.of(status) for name, status in found if status}

    def _list(self, snapshot: Snapshot, first: set[str]) -> None:
        room = self.workspace.settings.max_files
        wanted, ignored = deque([""]), deque[str]()
        while queue := wanted or ignored:
            folder = queue.popleft()
            children = self._children(folder, room + 1)
            if children is None:
                snapshot.unlisted.add(folder)
                snapshot.versions.pop(folder, None)
                continue
            if len(children) > room:
                snapshot.unlisted.add(folder)
                snapshot.limit = "max_files"
            for name, version in islice(children.items(), room):
                room -= 1
                snapshot.versions[name] = version
                if version.is_folder:
                    (wanted if name in first else ignored).append(name)

    def _children(self, folder: str, most: int) -> dict[str, Version] | None:
        """None for a folder that cannot be read or is none of undo's business."""
        path = self.workspace.root / folder
        if folder and (path.name in _LEFT_ALONE or path == self.own_folder):
            return None
        prefix = f"{folder}/" if folder else ""
        children = {}
        try:
            with os.scandir(path) as entries:
                for entry in islice(entries, most):
                    if folder and entry.name in _MARKS_OF_A_GENERATED_FOLDER:
                        return None
                    with suppress(FileNotFoundError):
                        version = Version.of(entry.stat(follow_symlinks=False))
                        children[prefix + entry.name] = version
        except OSError:
            return None
        return children

    def _save(
        self, snapshot: Snapshot, first: set[str], known: Mapping[str, Version], if_room: bool
    ) -> None:
        room = self.workspace.settings.max_snapshot_bytes
        files = [item for item in snapshot.versions.items() if _has_content(item[1])]
        for name, version in sorted(files, key=lambda item: (item[0] not in first, item[1].size)):
            if version.size > room:
                snapshot.limit = "max_snapshot_bytes"
                continue
            room -= version.size
            if name in known and known[name].stamp == version.stamp:
                digest = known[name].digest
            elif source := open_content(self.workspace.root / name, version):
                try:
                    with source:
                        digest = self.blobs.add(source)
                except OSError as error:
                    if if_room and is_out_of_room(error):
                        continue
                    raise
            else:
                continue
            snapshot.versions[name] = version._replace(digest=digest)


def lineage(name: str) -> Iterator[str]:
    """A name, then the folders that hold it."""
    while name:
        yield name
        name = name.rpartition("/")[0]


def is_direct(path: Path) -> bool:
    """Whether no folder on the way to `path` is a symlink."""
    return os.path.realpath(path.parent) == str(path.parent)


def look(path: Path) -> os.stat_result | None:
    with suppress(OSError):
        return path.lstat() if is_direct(path) else None
    return None


def open_content(path: Path, version: Version) -> IO[bytes] | None:
    """The content of a symlink is its target's name."""
    with suppress(OSError):
        if S_ISLNK(version.mode):
            return io.BytesIO(os.readlink(os.fsencode(path)))  # noqa: PTH115 - Path tidies it
        if S_ISREG(version.mode):
            return path.open("rb")
    return None


def _has_content(version: Version) -> bool:
    return S_ISREG(version.mode) or S_ISLNK(version.mode)
