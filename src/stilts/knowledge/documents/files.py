"""The checks that come before a file is parsed."""

import stat
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from stilts.core.errors import ToolError

MAX_BYTES = 100_000_000
MAX_UNPACKED = 50_000_000
MAX_LINES = 1_000_000
LARGE_TABLE_BYTES = 2_000_000
"""The passages of a larger table are slow to index, and would say little of it."""

_MAX_RATIO = 200
_MAX_MEMBERS = 20_000
_HARMLESS_BYTES = 5_000_000
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
"""How both encrypted Office files and those from before 2007 begin."""

Version = tuple[int, ...]


class CostlyError(ToolError):
    """A refusal that was slow to come by, and so is worth keeping."""


def checked_version(path: Path, limit: int = MAX_BYTES) -> Version:
    """A key that changes whenever the file does. Refuses a file that is not worth opening."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise ToolError(f"{path.name} is not a file. Use list_files to find one.")
        # A parser would report a file that is locked or forbidden as corrupt.
        path.open("rb").close()
    except OSError as error:
        raise ToolError(f"Cannot read {path.name}: {error.strerror}.") from None
    if not status.st_size:
        raise ToolError(f"{path.name} is empty.")
    if status.st_size > limit:
        raise ToolError(
            f"{path.name} is too large: {status.st_size:,} bytes, "
            f"and the limit is {limit:,}. Split it."
        )
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def check_count(path: Path, count: int, what: str) -> None:
    """Each costs memory, however short it is."""
    if count > MAX_LINES:
        raise ToolError(
            f"{path.name} is too large to read as a document: it has over {MAX_LINES:,} {what}. "
            "Split it or, if it is data, use query_table."
        )


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    """Parsers fail with whatever their zip, XML or number handling happens to raise."""
    try:
        yield
    except ToolError:
        raise
    except Exception as error:
        kind = path.suffix[1:].upper()
        raise ToolError(
            f"{path.name} is corrupt, or is not really {kind}. Open it and save it again."
        ) from error


def parse_xml(data: bytes) -> Any:
    from lxml import etree  # type: ignore[import-untyped]

    return etree.fromstring(data, etree.XMLParser(resolve_entities=False, remove_comments=True))


def check_archive(path: Path, max_unpacked: int) -> None:
    """Refuse an Office or EPUB file that is encrypted, or that would unpack to too much."""
    with path.open("rb") as file:
        if file.read(len(_COMPOUND_FILE)) == _COMPOUND_FILE:
            raise ToolError(
                f"{path.name} is encrypted, or in a format from before Office 2007. "
                f"Save a copy as {path.suffix.lower()} without a password."
            )
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        if len(members) > _MAX_MEMBERS:
            raise ToolError(
                f"{path.name} is too large, or a zip bomb: it holds {len(members):,} files, "
                f"and the limit is {_MAX_MEMBERS:,}."
            )
        if any(member.flag_bits & 1 for member in members):
            raise ToolError(f"{path.name} is encrypted. Save a copy without a password.")
        size, unpacked = path.stat().st_size, sum(member.file_size for member in members)
        limit = min(size + max_unpacked, max(size * _MAX_RATIO, _HARMLESS_BYTES))
        if unpacked > limit:
            raise ToolError(
                f"{path.name} is too large, or a zip bomb: it unpacks to {unpacked:,} bytes, "
                f"and the limit for its size is {limit:,}."
            )
        for member in members:
            _check_size(archive, member)


def _check_size(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> None:
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile("These formats use no other compression")
    # A member that understates its size yields this extra byte, and so fails its checksum.
    member.file_size += 1
    with archive.open(member) as stream:
        while stream.read(1 << 20):
            pass
