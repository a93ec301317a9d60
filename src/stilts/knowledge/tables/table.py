"""What is known about a table, and what a query gives back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from stilts.core.messages import Frozen

Value = int | float | str | None
Kind = Literal["number", "text", "date"]
DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy"]


class Column(Frozen):
    name: str
    """Safe in SQL without quotes."""
    title: str
    """As the file has it."""
    kind: Kind
    distinct: int
    values: tuple[str, ...] = ()
    """The most frequent values of a text column, the commonest first."""
    minimum: Value = None
    maximum: Value = None


class Table(Frozen):
    path: str
    rows: int
    columns: tuple[Column, ...]
    sample: tuple[tuple[Value, ...], ...]
    sheets: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


class Rows(Frozen):
    columns: tuple[str, ...]
    rows: tuple[tuple[Value, ...], ...]
    sql: str
    """As it was run."""
    scanned: int
    """The number of rows in the table."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Options:
    """Which table of a file to read, and how to read values that could mean two things."""

    sheet: str = ""
    decimal: DecimalMark | None = None
    dates: DateOrder | None = None


@dataclass(frozen=True)
class Loaded:
    table: Table
    database: bytes
    """A serialised SQLite database. Each query gets its own copy, so threads share nothing."""
    file_notes: tuple[str, ...]
    column_notes: Mapping[str, tuple[str, ...]]
    doubts: Mapping[str, str]
    """Why a column cannot be used until an option settles how to read it."""
