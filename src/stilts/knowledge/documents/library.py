"""Documents that are read once, kept by their content, and searched together."""

import hashlib
import sqlite3
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TypeVar

from stilts.core.errors import ToolError
from stilts.core.events import Progress
from stilts.core.messages import Frozen
from stilts.knowledge import database
from stilts.knowledge.documents import finding, ocr, shelves
from stilts.knowledge.documents.document import Document, Reading, Report, Source
from stilts.knowledge.documents.files import LARGE_TABLE_BYTES, CostlyError, checked_version
from stilts.knowledge.documents.finding import Hit
from stilts.knowledge.documents.reading import format_of, parse, refuse_other_office_formats
from stilts.knowledge.refresh import is_settled

T = TypeVar("T")


class Collection(Frozen):
    """What came of reading several files."""

    readings: tuple[Reading, ...]
    refusals: tuple[str, ...] = ()
    unread: int = 0
    """How many there was no time for."""


class _LateError(ToolError):
    pass


def _unheard(progress: Progress) -> None:
    pass


class Library:
    """A cache that any thread or process may fill, and that may be thrown away."""

    def __init__(self, folder: Path, max_ocr_pages: int = 50) -> None:
        self._max_ocr_pages = max_ocr_pages
        self.folder = folder
        self._path = folder / "library.db"

    def read(
        self,
        path: Path,
        name: str,
        pages: str = "",
        ocr: bool | None = None,
        report: Report = _unheard,
    ) -> Document:
        def whole(db: sqlite3.Connection) -> Document:
            reading = self._shelve(db, Source(path, pages.strip(), ocr, report=report), name)
            if isinstance(reading, Document):
                return reading
            return Document(**dict(reading), blocks=shelves.blocks(db, reading.key))

        return self._run(whole)

    def collect(self, files: Mapping[str, Path], seconds: float, report: Report) -> Collection:
        """Past `seconds`, only the files that were read before are added."""
        deadline = time.monotonic() + seconds

        def in_time(progress: Progress) -> None:
            if time.monotonic() > deadline:
                raise _LateError
            report(progress)

        def each(db: sqlite3.Connection) -> Collection:
            readings, refusals, unread = [], [], 0
            for done, (name, path) in enumerate(files.items()):
                step = Progress(content="Reading documents", done=done, total=len(files))
                try:
                    _refuse_large_workbook(path, name)
                    reading = self._shelve(db, Source(path, report=in_time), name, step)
                    readings.append(Reading(**dict(reading)))
                except _LateError:
                    unread += 1
                except ToolError as error:
                    refusals.append(str(error))
            return Collection(readings=tuple(readings), refusals=tuple(refusals), unread=unread)

        return self._run(each)

    def search(self, readings: Sequence[Reading], query: str, limit: int) -> list[Hit]:
        """Best first."""
        return self._run(lambda db: finding.search(db, readings, query, limit))

    def add(self, document: Document) -> Document:
        """Index a document that was made elsewhere, so that it can be searched."""
        digest = hashlib.sha256(ascii(document.blocks).encode()).hexdigest()
        document = _keyed(document, f"made {digest}")
        self._run(lambda db: shelves.add(db, document))
        return document

    def recall(self, key: str) -> str | None:
        """A text that was slow to come by, if it was kept."""
        return self._run(lambda db: shelves.memo(db, key))

    def keep(self, key: str, text: str) -> None:
        self._run(lambda db: shelves.keep_memo(db, key, text))

    def _shelve(
        self, db: sqlite3.Connection, source: Source, name: str, step: Progress | None = None
    ) -> Reading:
        """A whole `Document`, if it had to be parsed."""
        path, kind = source.path, format_of(source.path.name)
        refuse_other_office_formats(path)
        version = checked_version(path)
        most = self._max_ocr_pages
        sight = (source.ocr, ocr.is_installed(), most) if kind in ("pdf", "image") else ()
        key = f"{_digest(db, path)} {kind} {sight} {source.pages!a}"
        if known := shelves.find(db, key, name):
            return known
        if refusal := shelves.memo(db, refused := f"refused {key} {name!a}"):
            raise CostlyError(refusal)
        if step:
            source.report(step)
        source = Source(path, source.pages, source.ocr, most, source.report, partial(_memo, db))
        try:
            document = _keyed(parse(source, name), key)
        except CostlyError as error:
            shelves.keep_memo(db, refused, str(error).encode(errors="replace").decode())
            raise
        if checked_version(path) != version:
            raise ToolError(f"{name} changed while it was being read. Try again.")
        shelves.add(db, document)
        return document

    def _run(self, job: Callable[[sqlite3.Connection], T], *, may_rebuild: bool = True) -> T:
        try:
            with closing(shelves.connect(self._path)) as db:
                return job(db)
        except (sqlite3.DatabaseError, OSError) as error:
            if may_rebuild and isinstance(error, sqlite3.Error) and database.is_corruption(error):
                database.discard(self._path)
                return self._run(job, may_rebuild=False)
            raise ToolError(
                f"Cannot use the document cache at {self._path} ({error}). "
                "Check that its folder is writable and has space. The file is safe to delete."
            ) from None


def _refuse_large_workbook(path: Path, name: str) -> None:
    if format_of(name) == "xlsx" and path.is_file() and path.stat().st_size > LARGE_TABLE_BYTES:
        raise ToolError(f"{name} is a large table. Use query_table.")


def _keyed(document: Document, key: str) -> Document:
    chars = sum(len(block.text) for block in document.blocks)
    return document.model_copy(update={"key": key, "chars": chars})


def _memo(db: sqlite3.Connection, key: str, make: Callable[[], str]) -> str:
    if (text := shelves.memo(db, key)) is None:
        shelves.keep_memo(db, key, text := make())
    return text


def _digest(db: sqlite3.Connection, path: Path) -> str:
    status, stamp = path.stat(), str(checked_version(path))
    if known := shelves.digest(db, path, stamp):
        return known
    may_keep = is_settled(status)
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if may_keep:
        shelves.keep_digest(db, path, stamp, digest)
    return digest
