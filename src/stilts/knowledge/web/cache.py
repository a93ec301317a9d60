"""Pages and clones that were fetched lately."""

import hashlib
import secrets
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_LEFT_ALONE_SECONDS = 24 * 3600
"""Past its expiry, since another process may still be reading it."""


@dataclass(frozen=True)
class Cache:
    """Each entry is a folder, which is filled under another name and then moved into place."""

    folder: Path
    seconds: float

    def current(self, key: str) -> Path | None:
        entry = self._entry(key)
        return entry if _age(entry) < self.seconds else None

    def draft(self) -> Path:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for entry in self.folder.iterdir():
            if _age(entry) > self.seconds + _LEFT_ALONE_SECONDS:
                shutil.rmtree(entry, ignore_errors=True)
        (draft := self.folder / f"draft-{secrets.token_hex(8)}").mkdir()
        return draft

    def keep(self, key: str, draft: Path) -> Path:
        entry = self._entry(key)
        shutil.rmtree(entry, ignore_errors=True)
        with suppress(OSError):  # Another process has just kept the same.
            draft.rename(entry)
        return entry

    def _entry(self, key: str) -> Path:
        return self.folder / hashlib.sha256(key.encode()).hexdigest()[:32]


def _age(entry: Path) -> float:
    try:
        return max(time.time() - entry.stat().st_mtime, 0)
    except OSError:
        return float("inf")
