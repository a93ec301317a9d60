"""The private folder of saved slots, kept under a cap and off a disk that is nearly full.

A slot is `NAME.bin`, which the server writes. Small notes about slots lie beside them as JSON.
"""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from stilts.runtime.desk import Desk
from stilts.runtime.machine import GIB

Note = TypeVar("Note", bound=BaseModel)

BASE = "base-"
"""Begins the name of a saved fixed prompt. These serve every session, so they go last."""

_LEFT_FREE = GIB
_MOST_NOTES = 500


class SlotFiles:
    def __init__(self, home: Path, cap: int) -> None:
        self._desk = Desk(home.absolute() / "runtime")
        self.folder = self._desk.slots
        self.cap = cap

    def read(self, name: str, kind: type[Note]) -> Note | None:
        try:
            return kind.model_validate_json((self.folder / f"{name}.json").read_bytes())
        except (OSError, ValueError):
            return None

    def write(self, name: str, note: BaseModel) -> None:
        self._desk.prepare()
        path = self.folder / f"{name}.json"
        path.touch(mode=0o600)
        path.write_text(note.model_dump_json(), "utf-8")
        for old in self._oldest_first("*.json")[:-_MOST_NOTES]:
            self.discard(old.stem)

    def touch(self, name: str) -> None:
        for path in self.folder.glob(f"{name}.*"):
            path.touch()

    def discard(self, name: str) -> None:
        for suffix in ("json", "bin"):
            (self.folder / f"{name}.{suffix}").unlink(missing_ok=True)

    def clear(self) -> int:
        """Delete everything, and give the bytes that this freed."""
        used = self.used()
        for path in self._oldest_first("*.*"):
            path.unlink(missing_ok=True)
        return used

    def used(self) -> int:
        return sum(map(_size, self.folder.glob("*.bin")))

    def room(self) -> int:
        """The bytes that all slots together may take of the disk, whatever the cap."""
        self._desk.prepare()
        return self.used() + shutil.disk_usage(self.folder).free - _LEFT_FREE

    def make_room(self, name: str, size: int, spared: str = "") -> bool:
        """Delete the least recently used other slots, until this one fits at that size.

        False, with nothing deleted, if it cannot fit beside the one that is `spared`.
        """
        others = [path for path in self._oldest_first("*.bin") if path.stem != name]
        excess = sum(map(_size, others)) + size - min(self.cap, self.room())
        others = [path for path in others if path.stem != spared]
        if excess > sum(map(_size, others)):
            return False
        for path in others:
            if excess > 0:
                excess -= _size(path)
                self.discard(path.stem)
        return True

    def _oldest_first(self, pattern: str) -> list[Path]:
        found = []
        for path in self.folder.glob(pattern):
            with suppress(FileNotFoundError):  # Another command may be making room too.
                found.append((path.name.startswith(BASE), path.stat().st_mtime_ns, path))
        return [path for *_, path in sorted(found)]


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
