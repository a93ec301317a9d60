"""Loading a whole file into the SQLite table `data`, and remembering it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path, PurePath

from stilts.core.errors import ToolError
from stilts.knowledge.documents.files import MAX_BYTES, Version, checked_version
from stilts.knowledge.documents.reading import is_document, refuse_other_office_formats
from stilts.knowledge.tables.columns import Reading, evident_marks, read_column, read_text
from stilts.knowledge.tables.delimited import looks_delimited, read_delimited
from stilts.knowledge.tables.functions import CASELESS, connect
from stilts.knowledge.tables.grid import Cell, Grid
from stilts.knowledge.tables.logs import read_log
from stilts.knowledge.tables.names import identifier
from stilts.knowledge.tables.records import read_json
from stilts.knowledge.tables.table import Column, Loaded, Options, Table, Value
from stilts.workspace import text as text_files

_DELIMITED = {".csv", ".tsv", ".tab", ".psv"}
_WORKBOOKS = {".xlsx", ".xlsm"}
_JSON = {".json", ".jsonl", ".ndjson"}
_LOG = re.compile(r"[._]log([.-][\d-]+)?$", re.IGNORECASE)
_SAMPLE_ROWS = 3
_MAX_VALUES = 200


@dataclass(frozen=True)
class _Stored:
    column: Column
    declaration: str
    values: Sequence[Value]
    notes: tuple[str, ...]
    doubt: str


def is_table(name: str) -> bool:
    suffix = PurePath(name).suffix.lower()
    return suffix in _DELIMITED | _WORKBOOKS | _JSON or bool(_LOG.search(name))


def load_table(path: Path, name: str, options: Options) -> Loaded:
    refuse_other_office_formats(path)
    return _load(path, name, options, checked_version(path))


@lru_cache(maxsize=3)
def _load(path: Path, name: str, options: Options, _version: Version) -> Loaded:
    try:
        grid = _read(path, name, options.sheet)
    except RecursionError:
        raise ToolError(f"{name} is nested too deeply to be a table.") from None
    if not grid.columns:
        raise ToolError(f"{name} holds no data. {' '.join(grid.notes)}".strip())
    stored = list(_convert(grid, options))
    table = Table(
        path=name,
        rows=len(stored[0].values),
        columns=tuple(each.column for each in stored),
        sample=tuple(islice(zip(*(each.values for each in stored), strict=True), _SAMPLE_ROWS)),
        sheets=tuple(grid.sheets),
        notes=(*grid.notes, *(note for s in stored for note in (*s.notes, s.doubt) if note)),
    )
    return Loaded(
        table,
        _database(stored),
        tuple(grid.notes),
        column_notes={each.column.name: each.notes for each in stored},
        doubts={each.column.name: each.doubt for each in stored if each.doubt},
    )


def _read(path: Path, name: str, sheet: str) -> Grid:
    suffix = path.suffix.lower()
    if suffix in _WORKBOOKS:
        from stilts.knowledge.tables.sheets import read_sheet

        return read_sheet(path, sheet)
    if is_document(path.name):
        raise ToolError(f"{name} is a document, not a table. Use document_ingest.")
    text = text_files.read_text(path, MAX_BYTES).text
    if suffix in _JSON:
        return read_json(text, name, sheet)
    if suffix in _DELIMITED or (not _LOG.search(path.name) and looks_delimited(text)):
        return read_delimited(text, name)
    return read_log(text)


def _convert(grid: Grid, options: Options) -> Iterator[_Stored]:
    """Empties the grid as it goes, so that the file is not held twice."""
    marks = evident_marks(grid.columns) or ({"."} if grid.decimal_point else set())
    likely = marks.pop() if len(marks) == 1 else None
    names: list[str] = []
    for position, title in enumerate(grid.titles, 1):
        names.append(identifier(title, position, names))
    for name, title in zip(tuple(names), grid.titles, strict=True):
        cells = grid.columns.pop(0)
        counts = Counter(cells)
        if title in grid.verbatim:
            reading = read_text(counts)
        else:
            reading = read_column(name, counts, options, likely)
        if reading.is_lossy:
            names.append(identifier(f"{name} text", 0, names))
            reading.notes.append(f"{names[-1]} has {name} as written.")
        yield _store(name, title, cells, reading)
        if reading.is_lossy:
            yield _store(names[-1], f"{title} (as written)", cells, read_text(counts))


def _store(name: str, title: str, cells: Sequence[Cell], reading: Reading) -> _Stored:
    values = list(map(reading.values.get, cells))
    counts = Counter(value for value in values if value is not None)
    column = Column(name=name, title=title, kind=reading.kind, distinct=len(counts))
    if reading.kind == "text" or reading.doubt:
        # SQLite's own collation is far quicker, but knows only ASCII.
        is_ascii = all(str(value).isascii() for value in counts)
        declaration = f"TEXT COLLATE {'NOCASE' if is_ascii else CASELESS}"
        facts = _frequent(counts) if reading.kind == "text" else {}
    else:
        declaration = "NUMERIC" if reading.kind == "number" else "TEXT"
        facts = {"minimum": min(counts), "maximum": max(counts)}
    notes = tuple(reading.notes)
    return _Stored(column.model_copy(update=facts), declaration, values, notes, reading.doubt)


def _frequent(counts: Counter[int | float | str]) -> dict[str, object]:
    """Spellings that differ only in case are one value, as they are to a query."""
    spellings: dict[str, str] = {}
    merged: Counter[str] = Counter()
    for value, count in counts.most_common():
        merged[spellings.setdefault(str(value).casefold(), str(value))] += count
    return {"distinct": len(merged), "values": tuple(v for v, _ in merged.most_common(_MAX_VALUES))}


def _database(stored: Sequence[_Stored]) -> bytes:
    declarations = ", ".join(f"`{each.column.name}` {each.declaration}" for each in stored)
    with closing(connect()) as database:
        database.execute(f"CREATE TABLE data ({declarations})")
        database.executemany(
            f"INSERT INTO data VALUES ({', '.join('?' * len(stored))})",
            zip(*(each.values for each in stored), strict=True),
        )
        database.commit()
        return database.serialize()
