"""Running one read-only query on a loaded table."""

import math
import re
import sqlite3
import time
from contextlib import closing
from functools import reduce

from stilts.core.errors import ToolError
from stilts.knowledge.tables.functions import connect, use_exact_sums
from stilts.knowledge.tables.table import Column, Loaded, Rows, Table, Value

MAX_SECONDS = 15.0
MAX_ROWS = 1_000

_MAX_CHARS = 2_000_000
"""Of one value, and of a whole result."""
_MAX_SQL_CHARS = 20_000
_LISTED_COLUMNS = 60
_READING = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}
_TOKEN = re.compile(
    r"""'[^']*'|`[^`]*`|\[[^\]]*\]|--[^\n]*|/\*.*?(?:\*/|\Z)"""
    r"""|"(?P<name>(?:[^"]|"")*)"|(?P<division>(?:\* ?1\.0 ?)?/)""",
    re.DOTALL,
)
_COMPARED_DATE_PART = re.compile(
    r"strftime\('%[YmdHMw]',[^()]*\)(?=\s*(?:[<>=!]+|BETWEEN|IN\s*\()\s*\d)", re.IGNORECASE
)
_TRUTH_WORDS = (("true", "false"), ("yes", "no"), ("y", "n"))
_FRACTIONAL = "* 1.0 /"
_WINDOW = re.compile(r"\)\s*OVER\b", re.IGNORECASE)


def run_query(loaded: Loaded, sql: str) -> Rows:
    if len(sql) > _MAX_SQL_CHARS:
        raise ToolError(f"The query is over {_MAX_SQL_CHARS:,} characters long. Shorten it.")
    sql = _without_pitfalls(sql.strip(), loaded.table)
    guard = _Guard(loaded)
    with closing(connect()) as database:
        database.deserialize(loaded.database)
        # Python's window functions crash on an empty frame, so those queries keep SQLite's sums.
        if not _WINDOW.search(sql):
            use_exact_sums(database)
        guard.watch(database)
        try:
            cursor = database.execute(sql)
            rows, is_complete = _fetch(cursor)
        except (sqlite3.Error, UnicodeError) as error:
            raise ToolError(guard.refusal or _explain(str(error), sql, loaded.table)) from None
    if cursor.description is None:
        raise ToolError("There is no query. Write one such as SELECT COUNT(*) FROM data.")
    notes = [*loaded.file_notes, *(n for used in guard.used for n in loaded.column_notes[used])]
    if not is_complete:
        notes.append(f"The result was cut at {len(rows):,} rows. Aggregate or filter it.")
    return Rows(
        columns=tuple(column[0].replace(_FRACTIONAL, "/") for column in cursor.description),
        rows=tuple(rows),
        sql=sql,
        scanned=loaded.table.rows,
        notes=tuple(notes),
    )


class _Guard:
    """Lets a query read the columns that are not in doubt, for a limited time."""

    def __init__(self, loaded: Loaded) -> None:
        self._loaded = loaded
        self._deadline = time.monotonic() + MAX_SECONDS
        self.used: dict[str, None] = {}
        self.refusal = ""

    def watch(self, database: sqlite3.Connection) -> None:
        database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MAX_CHARS)
        database.set_authorizer(self._authorize)
        database.set_progress_handler(self._is_late, 1_000)

    def _authorize(self, action: int, table: str | None, column: str | None, *_: object) -> int:
        if action not in _READING:
            self.refusal = "The table is read-only. Use one SELECT on the table data."
        elif table == "data" and column and column in self._loaded.column_notes:
            self.used[column] = None
            self.refusal = self.refusal or self._loaded.doubts.get(column, "")
        return sqlite3.SQLITE_DENY if self.refusal else sqlite3.SQLITE_OK

    def _is_late(self) -> bool:
        if time.monotonic() > self._deadline:
            self.refusal = f"The query was stopped after {MAX_SECONDS:g} s. Make it simpler."
        return bool(self.refusal)


def _without_pitfalls(sql: str, table: Table) -> str:
    """SQLite takes an unknown "name" for text, makes 7 / 2 be 3, and finds '2024' unlike 2024."""
    names = {column.title.casefold(): column.name for column in table.columns}
    names |= {column.name: column.name for column in table.columns}

    def rewrite(token: re.Match[str]) -> str:
        if token["name"] is not None:
            name = token["name"].replace('""', '"')
            return "`" + names.get(name.casefold(), name).replace("`", "``") + "`"
        return _FRACTIONAL if token["division"] == "/" else token[0]

    sql = _COMPARED_DATE_PART.sub(r"CAST(\g<0> AS INTEGER)", _TOKEN.sub(rewrite, sql))
    return reduce(_with_truth_values, table.columns, sql)


def _with_truth_values(sql: str, column: Column) -> str:
    """Where a column of true and false, or yes and no, is used as 1 and 0, make it so."""
    values = {value.lower() for value in column.values}
    truth = next((pair[0] for pair in _TRUTH_WORDS if values and values <= set(pair)), None)
    if truth is None:
        return sql
    name = rf"`?\b{re.escape(column.name)}\b`?"
    compared = rf"{name}(?=\s*(?:[=!]=?|<>|IS(?: NOT)?)\s*(?:[01]|TRUE|FALSE)\b)"
    opening = r"(?:\b(?:WHERE|AND|OR|NOT|WHEN)\s+|\b(?:SUM|AVG)\(\s*)+"
    alone = rf"{name}(?=\s*(?:[);]|$|(?:AND|OR|THEN|GROUP|ORDER|LIMIT)\b))"
    return re.sub(
        rf"(?P<text>'[^']*')|{compared}|(?P<opening>{opening}){alone}",
        lambda found: found["text"] or f"{found['opening'] or ''}({column.name} = '{truth}')",
        sql,
        flags=re.IGNORECASE,
    )


def _fetch(cursor: sqlite3.Cursor) -> tuple[list[tuple[Value, ...]], bool]:
    rows: list[tuple[Value, ...]] = []
    size = 0
    for row in cursor:
        if len(rows) == MAX_ROWS or size > _MAX_CHARS:
            return rows, False
        rows.append(tuple(map(_tidy, row)))
        size += len(str(rows[-1]))
    return rows, True


def _tidy(value: Value | bytes) -> Value:
    if isinstance(value, bytes):
        return value.hex()
    if not isinstance(value, float):
        return value
    if not math.isfinite(value):
        return str(value)
    # What is left when equal amounts cancel is tiny, and has only a few bits.
    if abs(value) < 1e-9 and abs(value.as_integer_ratio()[0]) < 1_024:
        return 0
    if math.isclose(value, round(value, 6), rel_tol=1e-10):
        value = round(value, 6)
    value = float(f"{value:.15g}")
    return int(value) if value.is_integer() and abs(value) < 1e15 else value


def _explain(error: str, sql: str, table: Table) -> str:
    if "user-defined aggregate" in error:
        error = "SUM, AVG and MEDIAN need numbers, and were given text"
    elif error.startswith("no such column") and "`" in sql:
        error += ". Text goes in 'single quotes'"
    columns = [f"{column.name} ({column.kind})" for column in table.columns[:_LISTED_COLUMNS]]
    more = ", …" * (len(table.columns) > _LISTED_COLUMNS)
    return f"SQL error: {error.rstrip('.')}. The table is data, with {', '.join(columns)}{more}."
