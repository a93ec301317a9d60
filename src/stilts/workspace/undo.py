"""Recording what each turn changes in the workspace, and taking it back."""

import asyncio
import io
import os
import secrets
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from stilts.core.errors import StiltsError, ToolError
from stilts.workspace.blobs import digest_of
from stilts.workspace.diff import unified_diff
from stilts.workspace.journal import Journal, Record
from stilts.workspace.paths import Workspace
from stilts.workspace.recovery import is_alive, process_key, recover
from stilts.workspace.restore import Undone, put_back
from stilts.workspace.snapshots import Change, Scanner, Snapshot, Version, look
from stilts.workspace.text import decode, read_bytes
from stilts.workspace.watch import Watch

__all__ = ["History", "Turn", "Undone"]

_HEARTBEAT_SECONDS = 0.25
_MATCHES_NO_FILE = Version(mode=0, size=-1)
_CLOCK_LAG_NS = 20_000_000  # File times come from a clock that runs a little behind.


class History:
    def __init__(self, workspace: Workspace, folder: Path, session: str = "") -> None:
        self._session = session
        self._journal = Journal(workspace, folder)
        self._scanner = Scanner(workspace, self._journal.blobs, _state_folder(workspace, folder))

    def begin(self, label: str) -> "Turn":
        return Turn(label, self._journal, self._scanner, self._session)

    def of_session(self) -> list[Record]:
        """This session's turns that changed something and are not undone, oldest first."""
        with self._journal.locked():
            own = [t for t in self._journal.newest_first() if t.endswith(f"-{self._session}")]
            return list(filter(None, map(self._journal.load, reversed(own))))

    def forget_requests(self) -> None:
        """A turn is labelled with the user's words. It can still be undone without them."""
        for record in self.of_session() if self._journal.folder.exists() else ():
            with self._journal.locked():
                self._journal.save(replace(record, label="a turn of a deleted session"))

    def content(self, version: Version | None) -> bytes | None:
        return _content(version, self._journal, self._scanner)

    def diff(self, name: str, change: Change) -> str:
        return _diff(name, change, self._journal, self._scanner)

    def recover(self) -> list[str]:
        """Take back any edit during which Stilts died. Gives a line for each."""
        if not self._journal.folder.exists():
            return []
        with self._journal.locked():
            return recover(self._journal, self._scanner)

    def undo(self, only: str = "") -> Undone:
        """Take back the turn of this id, or else the latest that has changes left to undo."""
        if self._journal.folder.exists():
            with self._journal.locked():
                for turn in self._journal.newest_first():
                    if only in ("", turn) and (undone := self._undo(turn)):
                        return undone
        raise StiltsError("Nothing to undo in this folder.")

    def watch(self) -> Watch:
        return Watch(self._journal, self._scanner)

    def _undo(self, turn: str) -> Undone | None:
        path = self._journal.path(turn)
        if not (record := self._journal.load(turn)):
            path.unlink()
            raise StiltsError("The last turn's record is damaged. Undo again to go past it.")
        if any(map(is_alive, record.running)):
            raise StiltsError("A call is still running in this folder. Undo when it has ended.")
        interrupted = bool(record.running)
        for before in record.running.values():
            self._close_interrupted(record, before, last_alive_ns=path.stat().st_mtime_ns)
        record.running.clear()
        changed = bool(record.changes)
        undone = _take_back(record, self._journal, self._scanner)
        return replace(undone, interrupted=interrupted) if changed else None

    def _close_interrupted(self, record: Record, before: Snapshot, last_alive_ns: int) -> None:
        """Stilts died during a call. Whatever was written after that is the user's."""
        after = self._scanner.take(before.names, {}, if_room=True)
        changes, _ = _undoable(self._scanner, before, after)
        for name, change in changes.items():
            if change.after and change.after.touched_ns >= last_alive_ns:
                change = Change(change.before, _MATCHES_NO_FILE)
            record.add(name, change)


class Turn:
    def __init__(self, label: str, journal: Journal, scanner: Scanner, session: str) -> None:
        self.warnings: list[str] = []
        self._session = session
        self._label = label
        self._journal = journal
        self._scanner = scanner
        self._changes: dict[str, Change] = {}

    @property
    def changed(self) -> list[str]:
        """The files that now differ from what they were before the turn."""
        return sorted(name for name, change in self._changes.items() if not change.of_folder)

    @asynccontextmanager
    async def track(
        self, paths: Sequence[Path] | None, contents: Sequence[bytes] | None = None
    ) -> AsyncIterator[None]:
        """Record what the body does to `paths`, or with None, to the whole workspace."""
        names = None if paths is None else [self._scanner.workspace.name(path) for path in paths]
        call = f"{process_key(os.getpid())}/{secrets.token_hex(4)}"
        heartbeat = asyncio.create_task(self._beat(self._journal.path(self.id)))
        try:
            await _in_thread_to_the_end(self._open, call, names, contents)
            yield
        finally:
            heartbeat.cancel()
            await _in_thread_to_the_end(self._close, call)

    def rollback(self) -> Undone:
        """Put back all that the turn has changed so far. It can go on afterwards."""
        if not self._changes:
            return Undone(self._label, [], [], [], None)
        with self._journal.locked():
            undone = _take_back(self._load(), self._journal, self._scanner)
        self._changes = {}
        return undone

    def diff(self) -> str:
        """The turn's net change to text files, as a unified diff."""
        journal, scanner = self._journal, self._scanner
        return "".join(_diff(name, self._changes[name], journal, scanner) for name in self.changed)

    def absorb(self, other: "Turn") -> None:
        """Take over the changes of a turn that ran within this one."""
        if not other._changes:
            return
        with self._journal.locked():
            record, theirs = self._load(), other._load()
            for name, change in theirs.changes.items():
                record.add(name, change)
            self._journal.save(record)
            self._journal.save(replace(theirs, changes={}))
        self._changes = record.changes

    @cached_property
    def id(self) -> str:
        """Orders turns by their first tracked call."""
        return f"{time.time_ns():020}-{secrets.token_hex(4)}-{self._session}"

    def _load(self) -> Record:
        """From disk each time, because another process may have undone the turn so far."""
        return self._journal.load(self.id) or Record(self.id, self._label)

    def _open(self, call: str, names: list[str] | None, contents: Sequence[bytes] | None) -> None:
        with self._journal.locked():
            if not self._changes:
                self._journal.prune()
            self._journal.reserve_room()
            record = self._load()
            before = record.running[call] = self._take(names)
            if contents is not None:
                before.intended = [digest_of(io.BytesIO(data)) for data in contents]
            self._journal.save(record)
        if before.limit:
            limit = getattr(self._scanner.workspace.settings, before.limit)
            self._warn(
                f"The snapshot stopped at workspace.{before.limit} ({limit:,}), so undo is partial."
            )

    def _close(self, call: str) -> None:
        with self._journal.locked():
            record = self._load()
            if not (before := record.running.pop(call, None)):
                return
            after = self._take(before.names, if_room=True)  # Undo needs no copy of what is new.
            changes, unsaved = _undoable(self._scanner, before, after)
            for name, change in changes.items():
                record.add(name, change)
            self._journal.save_from_reserve(record)
            self._changes = record.changes
        if unsaved:
            more = f" and {len(unsaved) - 3:,} more" if len(unsaved) > 3 else ""
            self._warn(
                f"Changed but not in the snapshot, so not undoable: {', '.join(unsaved[:3])}{more}."
            )

    def _take(self, names: list[str] | None, *, if_room: bool = False) -> Snapshot:
        if names is not None:
            return self._scanner.take(names, {}, if_room=if_room)
        snapshot = self._scanner.take(None, known := self._journal.load_index(), if_room=if_room)
        if (settled := snapshot.settled()) != known:
            with suppress(OSError):  # It only saves time.
                self._journal.save_index(settled)
        return snapshot

    def _warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    @staticmethod
    async def _beat(record: Path) -> None:
        """Should Stilts be killed, the record's time says until when the call was running."""
        while True:
            await asyncio.sleep(_HEARTBEAT_SECONDS)
            with suppress(OSError):
                os.utime(record)


def _content(version: Version | None, journal: Journal, scanner: Scanner) -> bytes | None:
    if version is None or version.is_folder:
        return None
    blob = journal.blobs.path(str(version.digest))
    return read_bytes(blob, scanner.workspace.settings)


def _diff(name: str, change: Change, journal: Journal, scanner: Scanner) -> str:
    """Empty for a file that is binary or too large."""
    try:
        contents = [_content(version, journal, scanner) for version in change]
        old, new = (None if data is None else decode(data).text for data in contents)
    except ToolError:
        return ""
    old_name, new_name = (None if text is None else name for text in (old, new))
    return unified_diff(old_name, new_name, old or "", new or "") if old != new else ""


def _undoable(
    scanner: Scanner, before: Snapshot, after: Snapshot
) -> tuple[dict[str, Change], list[str]]:
    """The changes that undo may take back, and the names of those that it must leave."""
    root = scanner.workspace.root
    changes = dict(scanner.changes(before, after))
    unsaved = {name for name, (old, _) in changes.items() if old and old.digest is None}
    lost_file = any(changes[name].after is None for name in unsaved)
    lost_folders = {name for name in before.unlisted if name and not look(root / name)}
    if lost_file or lost_folders or before.limit:
        # A new file may be an unsaved one that was moved or packed, and now its only copy.
        saved = {version.digest for version in before.versions.values()} - {None}
        for name, (old, new) in changes.items():
            if not old and new and new.digest not in saved and not new.is_folder:
                is_older = new.modified_ns < before.taken_ns - _CLOCK_LAG_NS
                if lost_file or is_older:
                    unsaved.add(name)
    undoable = {name: changes[name] for name in changes.keys() - unsaved}
    return undoable, sorted(unsaved | lost_folders)


def _take_back(record: Record, journal: Journal, scanner: Scanner) -> Undone:
    earlier = journal.kept / f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
    root = scanner.workspace.root
    undone = put_back(root, journal.blobs, record.changes, label=record.label, earlier=earlier)
    journal.save(replace(record, changes={}))
    return undone


def _state_folder(workspace: Workspace, snapshots: Path) -> Path:
    """The snapshots sit beside the sessions and models, which undo must not roll back either."""
    real = snapshots.resolve()
    return real if real.parent == workspace.root else real.parent


async def _in_thread_to_the_end(function: Callable[..., None], *arguments: object) -> None:
    """A thread cannot be stopped, so a cancellation waits for it."""
    work = asyncio.get_running_loop().run_in_executor(None, function, *arguments)
    try:
        await asyncio.shield(work)
    except asyncio.CancelledError:
        await asyncio.wait([work])
        raise
