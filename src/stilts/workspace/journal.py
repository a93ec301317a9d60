"""What undo keeps on disk for one workspace, and for how long."""

import hashlib
import io
import json
import os
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stilts.core.errors import StiltsError, cause_and_remedy, is_out_of_room
from stilts.store.versions import Format
from stilts.workspace.blobs import Blobs, write_whole
from stilts.workspace.paths import Workspace
from stilts.workspace.snapshots import Change, Snapshot, Version, same

FORMAT = Format(1)
MAX_TURNS = 50
MAX_AGE_SECONDS = 30 * 24 * 3600

_RESERVE_BYTES = 1 << 18


@dataclass
class Record:
    """One turn."""

    id: str
    label: str
    changes: dict[str, Change] = field(default_factory=dict)
    running: dict[str, Snapshot] = field(default_factory=dict)
    """The state before each call that has begun and not ended."""

    def add(self, name: str, change: Change) -> None:
        earlier = self.changes.pop(name, None)
        # If neither end meets the earlier change, the user edited the file between two calls,
        # and undo goes back no further than the user's version.
        if earlier and any(same(earlier.after, end) for end in change):
            change = Change(earlier.before, change.after)
        if not same(*change):
            self.changes[name] = change

    def versions(self) -> Iterator[Version]:
        yield from (version for change in self.changes.values() for version in change if version)
        for snapshot in self.running.values():
            yield from snapshot.versions.values()


class Journal:
    """Use it only while `locked`."""

    def __init__(self, workspace: Workspace, folder: Path) -> None:
        self._all_workspaces = folder
        self._max_bytes = workspace.settings.max_snapshot_bytes
        self.folder = folder / hashlib.sha256(os.fsencode(workspace.root)).hexdigest()[:16]
        self.blobs = Blobs(self.folder / "blobs")
        self.kept = self.folder / "kept"
        self._turns = self.folder / "turns"
        self._pins = self.folder / "pins"
        self._index = self.folder / "index.json"
        self._reserve = folder / "reserve"

    @contextmanager
    def locked(self) -> Iterator[None]:
        from filelock import FileLock

        try:
            self._all_workspaces.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(self._all_workspaces / "lock"):
                FORMAT.check(self._all_workspaces)
                FORMAT.mark(self._all_workspaces)
                for folder in (self.folder, self.blobs.folder, self._turns, self._pins):
                    folder.mkdir(mode=0o700, exist_ok=True)
                self.folder.touch()
                yield
        except OSError as error:
            raise StiltsError(
                f"Cannot use the snapshots in {self._all_workspaces}: {cause_and_remedy(error)}"
            ) from None

    def path(self, turn: str) -> Path:
        return self._turns / f"{turn}.json"

    def newest_first(self) -> list[str]:
        return sorted((path.stem for path in self._turns.glob("*.json")), reverse=True)

    def load(self, turn: str) -> Record | None:
        """None if it is missing or damaged."""
        with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
            data = json.loads(self.path(turn).read_bytes())
            changes = {
                name: Change(*(end and Version(*end) for end in change))
                for name, change in data["changes"].items()
            }
            running = {call: _snapshot(**fields) for call, fields in data["running"].items()}
            return Record(turn, data["label"], changes, running)
        return None

    def save(self, record: Record) -> None:
        if record.changes or record.running:
            running = {call: vars(snapshot) for call, snapshot in record.running.items()}
            _write_json(self.path(record.id), vars(record) | {"running": running})
        else:
            self.path(record.id).unlink(missing_ok=True)

    def reserve_room(self) -> None:
        """Set aside enough to record a call's end, should the call fill the disk."""
        if not self._reserve.exists():
            write_whole(self._reserve, io.BytesIO(os.urandom(_RESERVE_BYTES)))  # Incompressible.

    def save_from_reserve(self, record: Record) -> None:
        try:
            self.save(record)
        except OSError as error:
            if not is_out_of_room(error):
                raise
            self._reserve.unlink(missing_ok=True)
            self.save(record)

    def load_index(self) -> dict[str, Version]:
        """The files of the last scan, which need not be read again while their stamps hold."""
        with suppress(FileNotFoundError, ValueError, TypeError):
            return _versions(json.loads(self._index.read_bytes()))
        return {}

    def save_index(self, versions: Mapping[str, Version]) -> None:
        _write_json(self._index, versions)

    def pin(self, name: str, snapshot: Snapshot) -> None:
        """Keep its contents, though no turn needs them."""
        digests = (version.digest for version in snapshot.versions.values())
        write_whole(self._pins / name, io.BytesIO("\n".join(filter(None, digests)).encode()))

    def unpin(self, name: str) -> None:
        (self._pins / name).unlink(missing_ok=True)

    def prune(self) -> None:
        for folder in (*self._all_workspaces.glob("*/"), *self.kept.glob("*")):
            if folder.is_dir() and _expired(folder):
                shutil.rmtree(folder, ignore_errors=True)
        needed = {version.digest for version in self.load_index().values()}
        for pin in self._pins.iterdir():
            if _expired(pin):
                pin.unlink()
            else:
                needed.update(pin.read_text("ascii", "replace").split())
        size = 0
        for rank, turn in enumerate(self.newest_first()):
            record = self.load(turn) or Record(turn, "")
            size += sum(old.size for old, _ in record.changes.values() if old)
            surplus = rank >= MAX_TURNS or (rank > 0 and size > self._max_bytes)
            if _expired(self.path(turn)) or (surplus and not record.running):
                self.path(turn).unlink()
            else:
                needed.update(version.digest for version in record.versions())
        self.blobs.keep_only(set(filter(None, needed)))


def _expired(path: Path) -> bool:
    return time.time() - path.stat().st_mtime > MAX_AGE_SECONDS


def _versions(data: Any) -> dict[str, Version]:
    return {name: Version(*fields) for name, fields in dict(data).items()}


def _snapshot(versions: Any, unlisted: list[str], **fields: Any) -> Snapshot:
    return Snapshot(versions=_versions(versions), unlisted=set(unlisted), **fields)


def _write_json(path: Path, data: object) -> None:
    write_whole(path, io.BytesIO(json.dumps(data, default=sorted).encode()))
