"""Tools that answer questions about a data file from all of its rows."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import Annotated

from pydantic import Field

from stilts.core.tool import Effect, ToolResult
from stilts.knowledge.tables.loading import load_table
from stilts.knowledge.tables.query import run_query
from stilts.knowledge.tables.table import Column, DateOrder, DecimalMark, Loaded, Options, Value
from stilts.tools.attached import locate
from stilts.tools.context import ToolContext
from stilts.tools.tool import tool

_SHOWN_VALUES = 8
_SAMPLE_CHARS = 60
_CELL_CHARS = 400
_LEFT_OUT_CHARS = 60

Decimal = Annotated[DecimalMark | None, Field(description="only if asked")]
Dates = Annotated[DateOrder | None, Field(description="only if asked")]


@tool(Effect.READ)
def describe_table(
    context: ToolContext, path: str, sheet: str = "", decimal: Decimal = None, dates: Dates = None
) -> ToolResult:
    """List the columns of a CSV, Excel, JSON or log file."""
    table = _load(context, path, Options(sheet, decimal, dates)).table
    lines = [
        f"{table.path} is the table data, with {table.rows:,} rows. Columns:",
        *map(_describe, table.columns),
        *["First rows:"] * bool(table.sample),
        *(_line(row, _SAMPLE_CHARS) for row in table.sample),
    ]
    return ToolResult(_fit(lines, table.notes, context.max_chars), table)


@tool(Effect.READ)
def query_table(
    context: ToolContext,
    path: str,
    sql: Annotated[str, Field(description="SQLite SELECT ... FROM data; / keeps fractions")],
    sheet: str = "",
    decimal: Decimal = None,
    dates: Dates = None,
) -> ToolResult:
    """Run SQL on all rows of a CSV, Excel, JSON or log file."""
    result = run_query(_load(context, path, Options(sheet, decimal, dates)), sql)
    lines = [_line(row, _CELL_CHARS) for row in (result.columns, *result.rows)]
    extent = f"Result rows: {len(result.rows):,}. The table has {result.scanned:,}."
    return ToolResult(_fit(lines, (extent, *result.notes), context.max_chars), result)


def _load(context: ToolContext, path: str, options: Options) -> Loaded:
    return load_table(*locate(context, path), options)


def _describe(column: Column) -> str:
    about = f"- {column.name}: {column.kind}"
    if column.minimum is not None:
        return f"{about}, {column.minimum} to {column.maximum}"
    examples = column.values[: _SHOWN_VALUES if column.distinct <= _SHOWN_VALUES else 3]
    more = " | …" * (len(examples) < column.distinct)
    listed = f": {_line(examples, _SAMPLE_CHARS)}{more}" if examples else ""
    return f"{about}, {column.distinct:,} distinct{listed}"


def _line(row: Sequence[Value], width: int) -> str:
    cells = ("NULL" if value is None else " ".join(str(value).split()) for value in row)
    return " | ".join(cell if len(cell) <= width else cell[:width] + "…" for cell in cells)


def _fit(lines: Sequence[str], notes: Sequence[str], max_chars: int) -> str:
    footer = _within(notes, max_chars // 2, "notes")
    ending = [f"[{' '.join(footer)}]"] if footer else []
    return "\n".join(_within(lines, max_chars - len("".join(ending)), "lines") + ending)


def _within(parts: Sequence[str], room: int, noun: str) -> list[str]:
    count = bisect_right(list(accumulate(len(part) + 1 for part in parts)), room - _LEFT_OUT_CHARS)
    left_out = [f"({len(parts) - count:,} more {noun} are not shown.)"] * (count < len(parts))
    return [*parts[:count], *left_out]
