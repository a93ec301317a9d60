"""The format of a folder of plain files, as a number in its file `format`."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from stilts.core.errors import StiltsError


def newer(path: Path) -> StiltsError:
    return StiltsError(f"{path} was written by a newer Stilts. Upgrade to open it.")


@dataclass(frozen=True)
class Format:
    version: int

    def check(self, folder: Path) -> None:
        """Refuse a folder that this release might misread."""
        found = _marked(folder)
        if found and not found.isdigit():
            raise StiltsError(f"{folder / 'format'} should hold a number. Mend or delete it.")
        if int(found or 1) > self.version:
            raise newer(folder)

    def mark(self, folder: Path) -> None:
        """A folder that cannot be written stays unmarked, which means the first format."""
        if not _marked(folder):
            with suppress(OSError):
                (folder / "format").write_text(f"{self.version}\n")


HOME = Format(1)
"""Of all that a user would miss and that has no version of its own. See docs/storage.md."""


def _marked(folder: Path) -> bytes:
    try:
        return (folder / "format").read_bytes().strip()
    except (FileNotFoundError, NotADirectoryError):
        return b""
