"""Excel workbooks: the values of their cells, and their sheets as documents."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils import column_index_from_string

from stilts.core.errors import ToolError
from stilts.knowledge.documents.document import Content, Line, Source, sheet_lines
from stilts.knowledge.documents.files import check_archive, parsing

_MAX_UNPACKED = 200_000_000
_MAX_CELLS = 10_000_000
_UNSAVED_FORMULA = re.compile(
    rb'<c (?![^<>]*t="str")[^<>]*><f[^<>]*>[^<]*</f>(<v ?/>|<v></v>)?</c>'
)
_MERGE = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d+):[A-Z]+(\d+)"')
_PERCENT_FORMAT = re.compile(r"[0#.,]+ ?%")

Rows = Iterator[list[str | float]]


class Workbook:
    def __init__(self, path: Path, book: openpyxl.Workbook) -> None:
        self._path = path
        self._cells = 0
        self.sheets = {sheet.title: self._rows(sheet) for sheet in book.worksheets}
        """The rows of each sheet, read as they are asked for. An empty row has no cells."""
        self.notes: list[str] = []
        """On the rows that have been read."""

    def _rows(self, sheet: Any) -> Rows:
        merges = self._survey(sheet)
        spanning: dict[int, tuple[int, str | float]] = {}
        """For a column, the last row that a merged cell reaches down to, and its value."""
        # The size that a sheet claims is often wrong, and would cut or pad its rows.
        sheet.reset_dimensions()
        for number, cells in enumerate(sheet.iter_rows(), 1):
            row = [_value(cell) for cell in cells]
            is_filled = row.count("") < len(row)
            spanning = {n: above for n, above in spanning.items() if above[0] >= number}
            if is_filled:
                self._fill(row, spanning)
            spanning |= {n: (last, row[n]) for n, last in merges.get(number, ()) if n < len(row)}
            self._cells += max(len(row), len(spanning), 1)
            if self._cells > _MAX_CELLS:
                raise ToolError(f"{self._path.name} has over {_MAX_CELLS:,} cells. Split it.")
            yield row if is_filled else []

    def _fill(self, row: list[str | float], spanning: dict[int, tuple[int, str | float]]) -> None:
        """A label holds for each row that it spans, but an amount must be counted once."""
        for column, (_, value) in spanning.items():
            if isinstance(value, str):
                row += [""] * (column + 1 - len(row))
                row[column] = value
            else:
                self._note("A number in a cell that spans several rows is given in the first only.")

    def _survey(self, sheet: Any) -> dict[int, list[tuple[int, int]]]:
        """By row, the column and last row of each merged cell. A read-only sheet has no list."""
        with zipfile.ZipFile(self._path) as archive:
            stored = archive.read(sheet._worksheet_path)
        # Programs other than spreadsheets write formulas without computing them.
        if _UNSAVED_FORMULA.search(stored):
            self._note(
                "Some formulas have no saved result and count as empty. "
                "Open the workbook in a spreadsheet and save it."
            )
        merges: dict[int, list[tuple[int, int]]] = {}
        for letters, first, last in _MERGE.findall(stored):
            column = column_index_from_string(letters.decode()) - 1
            merges.setdefault(int(first), []).append((column, int(last)))
        return merges

    def _note(self, note: str) -> None:
        self.notes += [note] * (note not in self.notes)


@contextmanager
def open_workbook(path: Path) -> Iterator[Workbook]:
    with parsing(path), path.open("rb") as file:
        check_archive(path, _MAX_UNPACKED)
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            yield Workbook(path, book)


def read(source: Source) -> Content:
    lines: list[Line] = []
    with open_workbook(source.path) as workbook:
        for name, values in workbook.sheets.items():
            lines += sheet_lines(values, f"sheet {name}")
    return Content(lines, workbook.notes, has_markup=False)


def _value(cell: Any) -> str | float:
    """A number, or text as a spreadsheet would export it."""
    match cell.value:
        case None:
            return ""
        case bool(flag):
            return str(flag).lower()
        case int(number) | float(number):
            if _PERCENT_FORMAT.match(cell.number_format):
                return f"{number * 100:.15g}%"
            return number if isinstance(number, int) else float(f"{number:.15g}")
        case datetime() as moment:
            return str(moment).removesuffix(" 00:00:00")
    return str(cell.value).strip()
