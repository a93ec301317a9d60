"""Finding the table among the titles, units, totals and footnotes of an export."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest

from stilts.knowledge.tables.dates import parse_date
from stilts.knowledge.tables.grid import Cell, Grid, Row, by_column, quoted
from stilts.knowledge.tables.numbers import UNIT, parse_number
from stilts.knowledge.tables.table import Kind

_HEAD_ROWS = 50
_FOOT_ROWS = 6
_YEAR = re.compile(r"(19|20)\d\d")
_TOTAL = re.compile(
    r"((grand |sub-?)?total(s|e|es)?|sum|summe|gesamt(summe)?|totaal|合计|合計) ?:?", re.IGNORECASE
)
_UNIT_LABEL = re.compile(rf"(?i:{UNIT.pattern})|-|\(.*\)|\[.*\]")
_FOOTNOTE = re.compile(r"[#*] |\w[\w ]{0,30}: ")


def find_table(rows: Iterable[Row]) -> Grid:
    """`rows` are those that hold anything."""
    remaining = iter(rows)
    head = list(islice(remaining, _HEAD_ROWS))
    if not head:
        return Grid([], [])
    top, has_header = _top(head)
    notes = [f"Left out what is above the table, from {_shown(head[0])}."] if top else []
    header, body = (head[top], head[top + 1 :]) if has_header else ((), head[top:])
    titles = [str(cell) for cell in header]
    if not has_header:
        notes.append("The first row looks like data, so the columns are numbered.")
    elif top and _filled(head[top - 1]) > 1:
        # A title that spans two rows of a header is in the upper one.
        titles = [str(b or a) for a, b in zip_longest(head[top - 1], titles, fillvalue="")]
    if len(body) > 1 and _is_units(body[0], body[1]):
        notes.append(f"Left out a row of units: {_shown(body.pop(0))}.")
    columns = by_column(_without(header, chain(body, remaining), notes))
    notes += _drop_footer(columns) + _warnings(titles, columns)
    height = len(columns[0]) if columns else 0
    kept = [
        (title or "", cells or [""] * height)
        for title, cells in zip_longest(titles, columns)
        if title or (cells and cells.count("") < height)
    ]
    return Grid([title for title, _ in kept], [cells for _, cells in kept], notes)


def kind_of(cell: Cell) -> Kind:
    if parse_number(cell)[:2] != (None, None):
        return "number"
    return "text" if parse_date(cell) == (None, None) else "date"


def _top(head: Sequence[Row]) -> tuple[int, bool]:
    """The row at which the table begins, and whether that row is a header."""
    # A header may leave its corner empty.
    widths = [_filled(row) + (row[0] == "") for row in head]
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
    return top, True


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


def _drop_footer(columns: list[list[Cell]]) -> list[str]:
    height = len(columns[0]) if len(columns) > 1 else 0
    end = height
    for n in range(height - 1, max(height - _FOOT_ROWS, 0), -1):
        row = [column[n] for column in columns]
        is_alone = _filled(row) == 1
        if _is_total(columns, n) or (is_alone and n == end - 1 and _FOOTNOTE.match(str(row[0]))):
            end = n
        elif not is_alone:
            break
    notes = [
        f"Left out the closing row {_shown([column[n] for column in columns])}."
        for n in range(end, height)
    ]
    if notes:
        for column in columns:
            del column[end:]
    return notes


def _is_total(columns: Sequence[list[Cell]], n: int) -> bool:
    """Total is also a company, so the row must lack what others have, or add them up."""
    labels = [c[n] for c in columns if c[n] not in ("", "-") and kind_of(c[n]) != "number"]
    if len(labels) != 1 or not _TOTAL.fullmatch(str(labels[0])):
        return False
    return any(c[n] in ("", "-") and c[0] != "" for c in columns) or any(
        _adds_up(c[:n], c[n]) for c in columns if kind_of(c[n]) == "number"
    )


def _adds_up(cells: Sequence[Cell], total: Cell) -> bool:
    parts = [(parse_number(cell), count) for cell, count in Counter(cells).items()]
    for mark in (0, 1):
        added = sum(float(readings[mark] or 0) * count for readings, count in parts)
        if math.isclose(added, float(parse_number(total)[mark] or math.nan), rel_tol=0.005):
            return True
    return False


def _warnings(titles: Sequence[str], columns: Sequence[list[Cell]]) -> list[str]:
    notes = []
    extra = (cell for column in columns[len(titles) :] for cell in column if cell != "")
    if titles and (cell := next(extra, None)) is not None:
        notes.append(
            f"Some rows have more cells than the header, such as {quoted(cell)}. "
            "A separator that is not in quotes may have shifted their values."
        )
    labels = (cell for column in columns[:2] for cell in dict.fromkeys(column))
    if label := next((cell for cell in labels if _TOTAL.fullmatch(str(cell))), None):
        notes.append(
            f"Rows labelled {quoted(label)} count as data. Filter them out if they are not."
        )
    return notes


def _filled(row: Row) -> int:
    return len(row) - row.count("")


def _shown(row: Row) -> str:
    return quoted(", ".join(str(cell) for cell in row if cell != ""))
