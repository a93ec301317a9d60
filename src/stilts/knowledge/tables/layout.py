"""Finding the table and its header below the titles of an export."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, zip_longest

from stilts.knowledge.tables.columns import kind_of
from stilts.knowledge.tables.grid import Cell, Grid, Row, by_column, filled, quoted, shown, take
from stilts.knowledge.tables.numbers import UNIT
from stilts.knowledge.tables.totals import drop_totals

_HEAD_ROWS = 50
_PREAMBLE_ROWS = 12
_YEAR = re.compile(r"(19|20)\d\d")
_UNIT_LABEL = re.compile(rf"(?i:{UNIT.pattern})|-|\(.*\)|\[.*\]")


def find_table(rows: Iterable[Row]) -> Grid:
    remaining = iter(rows)
    opening = take(remaining, _HEAD_ROWS)
    head = _without_preamble(opening)
    if not head:
        return Grid([], [])
    top, has_header = _top(head)
    notes = []
    if head[top] is not opening[0]:
        notes.append(f"Left out what is above the table, from {shown(opening[0])}.")
    header, body = (head[top], head[top + 1 :]) if has_header else ((), head[top:])
    titles = [str(cell) for cell in header]
    if not has_header:
        notes.append("The first row looks like data, so the columns are numbered.")
    elif top and filled(head[top - 1]) > 1:
        # A title that spans two rows of a header is in the upper one.
        titles = [str(b or a) for a, b in zip_longest(head[top - 1], titles, fillvalue="")]
    if len(body) > 1 and _is_units(body[0], body[1]):
        notes.append(f"Left out a row of units: {shown(body.pop(0))}.")
    columns = by_column(_without(header, chain(body, filter(None, remaining)), notes))
    notes += drop_totals(columns) + _overflow(titles, columns)
    height = len(columns[0]) if columns else 0
    kept = [
        (title or "", cells or [""] * height)
        for title, cells in zip_longest(titles, columns)
        if title or (cells and cells.count("") < height)
    ]
    return Grid([title for title, _ in kept], [cells for _, cells in kept], notes)


def _without_preamble(rows: Sequence[Row]) -> list[Row]:
    """Pairs such as "Exported, 2024-01-05" above a gap can be as wide as the table itself."""
    start = 0
    for n, (row, header, first) in enumerate(zip(rows, rows[1:], rows[2:], strict=False)):
        if filled(row) > 2 or n > _PREAMBLE_ROWS:
            break
        if not row and filled(header) == 2 and not _has_values(header) and _has_values(first):
            start = n if len(rows) - n > n else 0
            break
    return [row for row in rows[start:] if row]


def _top(head: Sequence[Row]) -> tuple[int, bool]:
    """The row at which the table begins, and whether that row is a header."""
    # A header may leave its corner empty.
    widths = [filled(row) + (row[0] == "") for row in head]
    usual = max(Counter(widths).items(), key=lambda item: (item[1], item[0]))[0]
    is_data = (widths[n] >= usual and _has_values(row) for n, row in enumerate(head))
    data = next((n for n, found in enumerate(is_data) if found), len(head))
    above = [0 if _is_comment(row) else n for row, n in zip(head[:data], widths, strict=False)]
    if max(above, default=0) * 2 <= usual and data < len(head):
        kinds = [list(map(kind_of, row)) for row in head[data : data + 2]]
        return data, kinds[0] != kinds[-1]
    enough = min(max(usual, 2), max(above))
    top = next(n for n, width in enumerate(above) if width >= enough)
    if top + 2 == data < len(head) and not _is_units(head[top + 1], head[data]):
        top += above[top + 1] > above[top]
    return top, not _continues_years(head[top], head[top + 1 :])


def _continues_years(row: Row, below: Sequence[Row]) -> bool:
    """A year can be a title, but not that of a column of years."""
    columns = zip_longest(row, *below, fillvalue="") if below else ()
    return any(all(_YEAR.fullmatch(str(cell)) for cell in column) for column in columns)


def _has_values(row: Row) -> bool:
    return any(kind_of(cell) != "text" and not _YEAR.fullmatch(str(cell)) for cell in row)


def _is_comment(row: Row) -> bool:
    return str(row[0]).startswith("# ") and ":" in str(row[0])


def _is_units(row: Row, below: Row) -> bool:
    labels = [(str(cell), under) for cell, under in zip(row, below, strict=False) if cell != ""]
    return bool(labels) and all(
        _UNIT_LABEL.fullmatch(label) and kind_of(label) == "text" != kind_of(under)
        for label, under in labels
    )


def _without(header: Row, rows: Iterable[Row], notes: list[str]) -> Iterator[Row]:
    """Exports that were joined together repeat their header."""
    repeats = 0
    for row in rows:
        if row == header and len(row) > 1:
            repeats += 1
        else:
            yield row
    if repeats:
        notes.append(f"Left out the header where it is repeated ({repeats:,} more).")


def _overflow(titles: Sequence[str], columns: Sequence[list[Cell]]) -> list[str]:
    extra = (cell for column in columns[len(titles) :] for cell in column if cell != "")
    if not titles or (cell := next(extra, None)) is None:
        return []
    return [
        f"Some rows have more cells than the header, such as {quoted(cell)}. "
        "A separator that is not in quotes may have shifted their values."
    ]
