"""CSV and its relatives."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice

from stilts.core.errors import ToolError
from stilts.knowledge.tables.columns import kind_of
from stilts.knowledge.tables.grid import Grid, Row
from stilts.knowledge.tables.layout import find_table

_SEPARATORS = "\t;|,"
"""The comma is last: it loses a tie, being the likeliest to occur inside cells."""
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t ]*\n', re.IGNORECASE)
_LINE = re.compile(r".*\n|.+")
_SAMPLE_CHARS = 100_000
_SAMPLE_ROWS = 100
_TITLE_WORDS = 4
_END = "\0"
"""A line added after the last. It is a row of its own unless a quote is still open."""


def read_delimited(text: str, name: str) -> Grid:
    text, separator = _with_separator(text)
    grid = find_table(_rows(text, separator, name))
    grid.decimal_point = separator == ","
    return grid


def split_rows(text: str, name: str) -> Iterator[Row]:
    """Every row as it is written. An empty one has no cells."""
    return _rows(*_with_separator(text), name)


def looks_delimited(text: str) -> bool:
    """Whether a text file is a header of short labels above rows of the same width."""
    header, *rows = _sample(text, _separator(text)) or [[]]
    is_header = all(kind_of(c) == "text" and len(c.split()) <= _TITLE_WORDS for c in header)
    return is_header and len(header) > 1 and {len(row) for row in rows} == {len(header)}


def _with_separator(text: str) -> tuple[str, str]:
    declared = _DECLARED.match(text)
    return (text[declared.end() :], declared[1]) if declared else (text, _separator(text))


def _separator(text: str) -> str:
    """The one that gives the most rows one width. csv.Sniffer is misled by title rows."""

    def agreement(separator: str) -> int:
        rows = _sample(text, separator)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return max(widths.values(), default=0) if widths.total() * 3 > len(rows) else 0

    if not any(map(str.isalnum, text)):
        return max(_SEPARATORS, key=text.count)
    best = max(_SEPARATORS, key=agreement)
    first, *rest = text[:_SAMPLE_CHARS].strip().split("\n")[:_SAMPLE_ROWS]
    if best not in first and all(kind_of(line.strip()) == "number" for line in rest):
        # One column, in which any comma is part of a number.
        return ";" if any("," in line for line in rest) else ","
    return best if agreement(best) else ";" if "," in text[:_SAMPLE_CHARS] else ","


def _sample(text: str, separator: str) -> list[list[str]]:
    lines = re.split(r"[\r\n]", text[:_SAMPLE_CHARS])
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return list(islice((row for row in rows if any(row)), _SAMPLE_ROWS))


def _rows(text: str, separator: str, name: str) -> Iterator[Row]:
    lines = chain((match[0] for match in _LINE.finditer(text)), [_END])
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if cells == [_END]:
                return
            if cells and cells[-1].endswith(_END):
                raise csv.Error("a quote is never closed")
            yield row if any(row := [cell.strip() for cell in cells]) else []
            line = reader.line_num + 1
    except csv.Error as error:
        raise ToolError(f"Cannot read {name} at line {line}: {error}. Mend that row.") from None
