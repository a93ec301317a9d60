"""From pieces of text on a page to its columns, tables, paragraphs and headings.

Neither a PDF nor OCR tells these apart, so they are found from the gutters: strips of white that
run down between the pieces of several rows.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from statistics import median

from stilts.knowledge.documents.document import Line, table_lines
from stilts.knowledge.documents.fragments import GUTTER, LEADER, SOFT_HYPHEN, Fragment

# Distances are in the size of the type.
_SAME_ROW = 0.5
_BAND_GAP = 3.2
_PARAGRAPH_GAP = 2.5
_WRAPPED_GAP = 1.35
_ROW_SPACING = 1.15
"""How much further apart a table's rows are, at least, than the lines of one cell."""
_BODY_SHARE = 0.25
_HEADING_SCALE = 1.15
_HEADING_CHARS = 100
_PROSE_CHARS = 24
_WORD = re.compile(r"[^\W\d]{2}")
_MARKER = re.compile(r"[^\w\s]|o|\(?\w{1,2}\)|\d{1,2}\.")
_MOST_COLUMNS = 12
_MOST_FRAGMENTS = 5_000
"""A page with more is a map or a drawing, and is left in its own order."""


Row = list[Fragment]
Span = tuple[float, float]


def body_size(fragments: Iterable[Fragment]) -> float:
    """The largest type that much of the text is set in. An index or code may outweigh it."""
    sizes: Counter[float] = Counter()
    for fragment in fragments:
        sizes[fragment.size] += len(fragment.text)
    least = min(sizes.total() * _BODY_SHARE, max(sizes.values(), default=0))
    return max((size for size, chars in sizes.items() if chars >= least), default=0)


def arrange(fragments: Sequence[Fragment], body: float = 0) -> Iterator[Line]:
    """Lines in reading order. Type larger than `body` is a heading, if that size is known."""
    rows = _rows(fragments)
    if len(rows) == len(fragments) or len(fragments) > _MOST_FRAGMENTS:
        return paragraphs(fragments, body)
    order = {fragment: position for position, fragment in enumerate(fragments)}
    return _region(rows, order, body)


def paragraphs(lines: Sequence[Fragment], body: float) -> Iterator[Line]:
    """A gap wider than the line spacing ends a paragraph. A hyphenated word is joined."""
    usual = body or median([line.size for line in lines] or [0])
    gaps = [abs(above.y - below.y) for above, below in pairwise(lines)]
    spaced = sorted(gap for gap in gaps if gap >= usual)
    spacing = spaced[len(spaced) // 5] if spaced else 0  # Code or a footnote may be set tighter.
    widest, held = min(spacing * 1.25, usual * _PARAGRAPH_GAP), ""
    yield Line("")
    for line, gap in zip(lines, (0, *gaps), strict=False):
        if gap > widest and not held:
            yield Line("")
        text, held = _continued(held, line.text) if held else line.text, ""
        if text.endswith(SOFT_HYPHEN):
            held = text
            continue
        is_large = body > 0 and line.size > body * _HEADING_SCALE and len(text) <= _HEADING_CHARS
        yield Line(text, is_heading=is_large and any(map(str.isalpha, text)))
    if held:
        yield Line(f"{held[:-1]}-")


def _rows(fragments: Iterable[Fragment]) -> list[Row]:
    rows: list[Row] = []
    for fragment in sorted(fragments, key=lambda fragment: -fragment.y):
        first = rows[-1][0] if rows else None
        if first and first.y - fragment.y <= min(first.size, fragment.size) * _SAME_ROW:
            rows[-1].append(fragment)
        else:
            rows.append([fragment])
    return [sorted(row, key=lambda fragment: fragment.left) if row[1:] else row for row in rows]


def _region(rows: Sequence[Row], order: dict[Fragment, int], body: float) -> Iterator[Line]:
    plain: list[Row] = []
    lines: Iterable[Line]
    for band, gutters in _bands(rows):
        between = gutters if len(gutters) < _MOST_COLUMNS else []
        if column := next((g for g in between if _parts_columns(band, g, order)), None):
            sides = (_region(_rows(side), order, body) for side in _sides(band, column))
            lines, below = chain(*sides), band[:0]
        elif (table := _table_rows(band)) and gutters:
            plain += band[: table.start]
            lines, below = _table(band[table]), band[table.stop :]
        else:
            plain += band
            continue
        yield from paragraphs([*map(_joined, plain)], body)
        yield from lines
        plain = list(below)
    yield from paragraphs([*map(_joined, plain)], body)


def _bands(rows: Sequence[Row]) -> Iterator[tuple[Sequence[Row], list[Span]]]:
    """The rows in runs, each with the gutters that pass through all of it."""
    done = start = 0
    while start < len(rows):
        if not (gutters := _gutters(rows[start])):
            start += 1
            continue
        end = start + 1
        while end < len(rows) and (left := _narrowed(gutters, rows[end], rows[end - 1])):
            gutters, end = left, end + 1
        while start > done and (left := _narrowed(gutters, rows[start - 1], rows[start])):
            gutters, start = left, start - 1
        yield rows[done:start], []
        yield rows[start:end], gutters
        done = start = end
    yield rows[done:], []


def _gutters(fragments: Iterable[Fragment]) -> list[Span]:
    first, *rest = sorted(fragments, key=lambda fragment: fragment.left)
    gutters, edge = [], first.right
    for fragment in rest:
        if fragment.left - edge >= fragment.size * GUTTER / 2:
            gutters.append((edge, fragment.left))
        edge = max(edge, fragment.right)
    return gutters


def _narrowed(gutters: list[Span], row: Row, neighbour: Row) -> list[Span]:
    """What a row leaves of the gutters. Nothing, if it is too far off to belong with them."""
    if abs(row[0].y - neighbour[0].y) > max(row[0].size, neighbour[0].size) * _BAND_GAP:
        return []
    for piece in row:
        gutters = [
            (start, end)
            for left, right in gutters
            for start, end in ((left, min(right, piece.left)), (max(left, piece.right), right))
            if end - start >= min(piece.size * GUTTER / 2, right - left)
        ]
    return gutters


def _sides(band: Sequence[Row], gutter: Span) -> tuple[Row, Row]:
    every = [fragment for row in band for fragment in row]
    return [f for f in every if f.left < gutter[0]], [f for f in every if f.left >= gutter[0]]


def _parts_columns(band: Sequence[Row], gutter: Span, order: dict[Fragment, int]) -> bool:
    """Whether the text runs down one side of the gutter before the other, and not across it."""
    sides = left, right = _sides(band, gutter)
    if min(len(left), len(right)) < 2:
        return False
    are_prose = [median(len(f.text) for f in side) >= _PROSE_CHARS for side in sides]
    stored = sorted([(order[f], False) for f in left] + [(order[f], True) for f in right])
    crossings = sum(a != b for (_, a), (_, b) in pairwise(stored))
    # A running head and a page number may cross over too.
    if crossings <= 1 + len(band) // 8:
        are_figures = sum(any(map(str.isdigit, f.text)) for f in right) * 2 > len(right)
        have_labels = sum(row[0].left >= gutter[0] for row in band) * 4 < len(band)
        return any(are_prose) or not (are_figures and have_labels)
    has_header = all(len(side[0].text) < _PROSE_CHARS for side in sides)
    runs_on = all(sum(f.text[0].islower() for f in side) * 2 > len(side) for side in sides)
    # A table's cells are stored whole, so where they wrap it crosses over less than once a row.
    return all(are_prose) and (not has_header or (runs_on and crossings >= len(band) * 1.5))


def _table_rows(band: Sequence[Row]) -> slice | None:
    """From the first row of several cells to the last, with the lines that wrap from that."""
    most = max(map(len, band), default=0)
    divided = [n for n, row in enumerate(band) if len(row) > 1 and len(row) * 2 >= most]
    is_list = all(len(band[n]) == 2 and _MARKER.fullmatch(band[n][0].text) for n in divided)
    # The wide spaces of two justified lines may meet by chance.
    if (
        len(divided) < 2
        or is_list
        or (not divided[2:] and len({len(band[n]) for n in divided}) > 1)
    ):
        return None
    end = divided[-1] + 1
    while (
        end < len(band) and band[end - 1][0].y - band[end][0].y <= band[end][0].size * _WRAPPED_GAP
    ):
        end += 1
    return slice(divided[0], end)


def _table(rows: Sequence[Row]) -> list[Line]:
    # A title that spans several columns would hide the gutters between them.
    most = max(map(len, rows))
    full = chain.from_iterable(row for row in rows if len(row) * 2 > most)
    edges = [(left + right) / 2 for left, right in _gutters(full)]
    lines = [_cells(row, edges) for row in rows]
    gaps = [above[0].y - below[0].y for above, below in pairwise(rows)]
    between_rows = max(
        median(gap for gap, row in zip(gaps, rows[1:], strict=True) if row[1:]), gaps[0]
    )
    table = lines[:1]
    for (above, cells), gap, row in zip(pairwise(lines), gaps, rows[1:], strict=True):
        is_tight = gap * _ROW_SPACING < between_rows or not (cells[0] or all(cells[1:]))
        if is_tight and gap <= row[0].size * _WRAPPED_GAP and _may_wrap(above, cells):
            table[-1] = [_continued(a, b) for a, b in zip(table[-1], cells, strict=True)]
        else:
            table.append(cells)
    return table_lines([[cell.replace(SOFT_HYPHEN, "-") for cell in row] for row in table])


def _cells(row: Row, edges: Sequence[float]) -> list[str]:
    cells = [""] * (len(edges) + 1)
    for piece in row:
        column = bisect_right(edges, piece.left + min(piece.size, piece.right - piece.left) / 2)
        cells[column] = _continued(cells[column], piece.text)
    return cells


def _may_wrap(above: Sequence[str], cells: Sequence[str]) -> bool:
    """Only words wrap, and to join two rows of figures would be worse than to part one."""
    pairs = [(upper, lower) for upper, lower in zip(above, cells, strict=True) if upper and lower]
    if len(pairs) == len(cells):
        return all(
            " " in upper and _WORD.search(upper) and not lower[0].isdigit()
            for upper, lower in pairs
        )
    return all(_WORD.search(upper) and LEADER not in upper for upper, _ in pairs)


def _continued(text: str, more: str) -> str:
    """A hyphen at the end of a line is kept only before a capital or a digit."""
    if more and text.endswith(SOFT_HYPHEN):
        return text[:-1] + "-" * (not more[0].islower()) + more
    return f"{text} {more}" if text and more else text or more


def _joined(row: Row) -> Fragment:
    if len(row) == 1:
        return row[0]
    longest = max(row, key=lambda fragment: len(fragment.text))
    return longest._replace(text=" ".join(fragment.text for fragment in row))
