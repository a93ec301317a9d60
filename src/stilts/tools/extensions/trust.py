"""The user's word that a project's file, exactly as it reads now, may name what is run."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from stilts.core.errors import ToolError

HOW_TO_TRUST = "Read it, then run `stilts config trust`."


@dataclass(frozen=True)
class Trust:
    home: Path

    def covers(self, path: Path, content: bytes) -> bool:
        return self._mark(path, content).exists()

    def grant(self, path: Path, content: bytes) -> None:
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        mark = self._mark(path, content)
        mark.parent.mkdir(exist_ok=True)
        mark.touch()

    def _mark(self, path: Path, content: bytes) -> Path:
        return self.home / "trusted" / hashlib.sha256(bytes(path) + b"\0" + content).hexdigest()


def digest(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError as error:
        raise ToolError(f"Cannot read {path}: {error.strerror}.") from None
