"""Excel workbooks: the values of their cells, and their sheets as documents."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import openpyxl

from stilts.core.errors import ToolError
from stilts.knowledge.documents.document import Content, Line, Source, sheet_lines
from stilts.knowledge.documents.files import check_archive, parsing

_MAX_UNPACKED = 200_000_000
_MAX_CELLS = 10_000_000
_UNSAVED_FORMULA = re.compile(
    rb'<c (?![^<>]*t="str")[^<>]*><f[^<>]*>[^<]*</f>(<v ?/>|<v></v>)?</c>'
)
_PERCENT_FORMAT = re.compile(r"[0#.,]+ ?%")

Rows = Iterator[list[str | float]]


class Workbook:
    def __init__(self, path: Path, book: openpyxl.Workbook) -> None:
        self._path = path
        self._cells = 0
        self.sheets = {sheet.title: self._rows(sheet) for sheet in book.worksheets}
        """The rows of each sheet, read as they are asked for. An empty row has no cells."""
        self.notes = []
        if _has_unsaved_formulas(path):
            self.notes.append(
                "Some formulas have no saved result and count as empty. "
                "Open the workbook in a spreadsheet and save it."
            )

    def _rows(self, sheet: Any) -> Rows:
        # The size that a sheet claims is often wrong, and would cut or pad its rows.
        sheet.reset_dimensions()
        for cells in sheet.iter_rows():
            self._cells += len(cells) or 1
            if self._cells > _MAX_CELLS:
                raise ToolError(f"{self._path.name} has over {_MAX_CELLS:,} cells. Split it.")
            row = [_value(cell) for cell in cells]
            yield row if row.count("") < len(row) else []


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


def _has_unsaved_formulas(path: Path) -> bool:
    """Programs other than spreadsheets write formulas without computing them."""
    with zipfile.ZipFile(path) as archive:
        sheets = (name for name in archive.namelist() if name.startswith("xl/worksheets/"))
        return any(_UNSAVED_FORMULA.search(archive.read(name)) for name in sheets)
