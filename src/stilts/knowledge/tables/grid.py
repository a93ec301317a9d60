"""A file's cells as it spells them, held by column."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, zip_longest

from stilts.core.errors import ToolError

MAX_CELLS = 10_000_000
MAX_COLUMNS = 900

_BATCH = 5_000

Cell = str | float
"""A number only where the format itself says so. An empty cell is ""."""
Row = Sequence[Cell]
"""An empty row has no cells."""


@dataclass
class Grid:
    titles: list[str]
    columns: list[list[Cell]]
    notes: list[str] = field(default_factory=list)
    sheets: Sequence[str] = ()
    decimal_point: bool = False
    """Whether the format suggests that 1.234 has decimals and 1,234 has none."""
    verbatim: Sequence[str] = ()
    """The titles of columns that are text whatever they look like."""


def by_column(rows: Iterable[Row]) -> list[list[Cell]]:
    """Rows of any length as columns of one length."""
    columns: list[list[Cell]] = []
    count, remaining = 0, iter(rows)
    while batch := list(islice(remaining, _BATCH)):
        width = max(len(columns), *map(len, batch))
        check_size(count + len(batch), width)
        columns += [[""] * count for _ in range(width - len(columns))]
        count += len(batch)
        for column, cells in zip(columns, zip_longest(*batch, fillvalue=""), strict=False):
            shared: dict[Cell, Cell] = {}
            column.extend(map(shared.setdefault, cells, cells))
        for column in columns:
            column += [""] * (count - len(column))
    return columns


def take(rows: Iterator[Row], count: int) -> list[Row]:
    """The next `count` rows that hold anything, with one empty row for each gap between them."""
    taken: list[Row] = []
    while count and (row := next(rows, None)) is not None:
        if row or (taken and taken[-1]):
            taken.append(row)
            count -= bool(row)
    return taken


def filled(row: Row) -> int:
    return len(row) - row.count("")


def check_size(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise ToolError(f"The table has over {MAX_COLUMNS} columns. Remove some.")
    if rows * columns > MAX_CELLS:
        raise ToolError(f"The table has over {MAX_CELLS:,} cells. Split the file.")


def choose_sheet(sheets: Sequence[str], wanted: str) -> str:
    """The sheet of that name or, failing that, of that number."""
    numbered = {str(number): name for number, name in enumerate(sheets, 1)}
    named = {name.strip().casefold(): name for name in sheets}
    if (found := (numbered | named).get(wanted.strip().casefold())) is None:
        raise ToolError(f"There is no sheet {wanted[:60]!r}. The sheets are: {', '.join(sheets)}.")
    return found


def sheet_notes(sheets: Sequence[str], chosen: str) -> list[str]:
    others = [name for name in sheets if name != chosen]
    listed = ", ".join(others[:10]) + ", …" * (len(others) > 10)
    return [f"Only sheet {chosen} was read; `sheet` can choose {listed}."] if others else []


def shown(row: Row) -> str:
    return quoted(", ".join(str(cell) for cell in row if cell != ""))


def quoted(cell: object) -> str:
    text = str(cell)
    return repr(text if len(text) <= 50 else text[:50] + "…")
