"""A project's checkpoints and bootstrap packets: Markdown files, kept outside the workspace."""

import hashlib
import os
import re
import secrets
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from stilts.core.errors import ToolError
from stilts.workspace.text import read_text

LATEST = "latest"

_NAME = re.compile(r"[\w-]+")
_MOST_BYTES = 1_000_000


@dataclass(frozen=True)
class Shelf:
    """Named by their time, and the newest as `latest.md` too."""

    folder: Path

    @classmethod
    def of(cls, state: Path, kind: str, project: Path) -> Self:
        return cls(state / kind / hashlib.sha256(os.fsencode(project)).hexdigest()[:20])

    def add(self, text: str) -> Path:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
        draft = self.folder / f"{name}.tmp"
        for stem in (name, LATEST):
            draft.write_text(text + "\n", encoding="utf-8", errors="replace")
            draft.replace(self.folder / f"{stem}.md")
        return self.folder / f"{name}.md"

    def names(self) -> list[str]:
        """Newest first."""
        files = sorted(self.folder.glob("*.md"), key=lambda file: -file.stat().st_mtime_ns)
        return [file.stem for file in files if file.stem != LATEST]

    def read(self, name: str = LATEST) -> str:
        name = name.removesuffix(".md")
        file = self.folder / f"{name}.md"
        if not (_NAME.fullmatch(name) and file.is_file()):
            raise ToolError(f"There is no checkpoint {name[:60]!r}. /checkpoints lists them.")
        return read_text(file, _MOST_BYTES).text.strip()
