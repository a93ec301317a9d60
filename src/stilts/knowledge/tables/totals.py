"""The subtotals, totals and footnotes that an export puts among its data."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from stilts.knowledge.tables.columns import kind_of
from stilts.knowledge.tables.grid import Cell, Row, filled, quoted, shown
from stilts.knowledge.tables.numbers import parse_number

_FOOT_ROWS = 6
_LABEL_COLUMNS = 3
_WORD = r"(?:grand |sub-?)?total(?:s|e|es)?|sum|summe|gesamt(?:summe)?|totaal|合计|合計"
_TOTAL = re.compile(rf"(?:{_WORD}) ?:?", re.IGNORECASE)
_GROUP_TOTAL = re.compile(rf"(?:{_WORD})\b.{{0,40}}|.{{1,40}} (?:{_WORD}):?", re.IGNORECASE)
"""Such as "North total"."""
_FOOTNOTE = re.compile(r"[#*] |\w[\w ]{0,30}: |```$")
_BLANK = ("", "-")
_ROUNDING = 0.005

Columns = Sequence[list[Cell]]


def drop_totals(columns: Columns) -> list[str]:
    """Removes them from the columns, and says what went and what is in doubt."""
    if len(columns) < 2:
        return []
    subtotals = list(_subtotals(columns))
    notes = []
    if subtotals:
        example = shown(_row(columns, subtotals[0]))
        notes.append(f"Left out rows that add up others ({len(subtotals):,}), such as {example}.")
        _remove(columns, set(subtotals))
    if footer := _footer(columns):
        notes += [f"Left out the closing row {shown(_row(columns, n))}." for n in footer]
        _remove(columns, set(footer))
    return notes + _doubts(columns)


def _subtotals(columns: Columns) -> Iterator[int]:
    """Rows called a total that have gaps, and add up those since the last one."""
    labels = set(_labels(columns))
    start = 0
    for n, cells in enumerate(zip(*columns[:_LABEL_COLUMNS], strict=True) if labels else ()):
        if not labels.isdisjoint(cells):
            if _has_gaps(columns, n) and _adds_up(columns, start, n):
                yield n
            start = n + 1


def _footer(columns: Columns) -> range:
    end = height = len(columns[0])
    for n in range(height - 1, max(height - _FOOT_ROWS, 0), -1):
        row = _row(columns, n)
        is_alone = filled(row) == 1
        if _is_total(columns, n) or (is_alone and n == end - 1 and _FOOTNOTE.match(str(row[0]))):
            end = n
        elif not is_alone:
            break
    return range(end, height)


def _is_total(columns: Columns, n: int) -> bool:
    """Total is also a company, so the row must lack what others have, or add them up."""
    labels = [cell for cell in _row(columns, n) if cell not in _BLANK and kind_of(cell) != "number"]
    if not labels:
        is_unnamed = columns[0][n] == "" and columns[0].count("") == 1
        return is_unnamed and n > 1 and _adds_up(columns, 0, n)
    if len(labels) > 1 or not _GROUP_TOTAL.fullmatch(str(labels[0])):
        return False
    if _TOTAL.fullmatch(str(labels[0])):
        return _has_gaps(columns, n) or _adds_up(columns, 0, n)
    return n > 1 and _adds_up(columns, 0, n)


def _has_gaps(columns: Columns, n: int) -> bool:
    return any(column[n] in _BLANK and column[0] not in _BLANK for column in columns)


def _adds_up(columns: Columns, start: int, n: int) -> bool:
    """Whether some number in row `n` is the sum of its column from `start`, by either mark."""
    for column in columns:
        if kind_of(column[n]) != "number":
            continue
        parts = [(parse_number(cell), count) for cell, count in Counter(column[start:n]).items()]
        for mark in (0, 1):
            added = sum(float(readings[mark] or 0) * count for readings, count in parts)
            total = float(parse_number(column[n])[mark] or math.nan)
            if math.isclose(added, total, rel_tol=_ROUNDING):
                return True
    return False


def _doubts(columns: Columns) -> list[str]:
    notes = []
    if label := next(_labels(columns), None):
        notes.append(
            f"Rows labelled {quoted(label)} count as data. Filter them out if they are not."
        )
    if columns[0] and filled(last := _row(columns, -1)) == 1 < filled(_row(columns, 0)):
        notes.append(f"The last row holds only {shown(last)}, and counts as data.")
    return notes


def _labels(columns: Columns) -> Iterator[Cell]:
    cells = (cell for column in columns[:_LABEL_COLUMNS] for cell in dict.fromkeys(column))
    return (cell for cell in cells if isinstance(cell, str) and _GROUP_TOTAL.fullmatch(cell))


def _row(columns: Columns, n: int) -> Row:
    return [column[n] for column in columns]


def _remove(columns: Columns, rows: set[int]) -> None:
    for column in columns:
        column[:] = [cell for n, cell in enumerate(column) if n not in rows]
