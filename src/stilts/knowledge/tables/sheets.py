"""One sheet of a workbook as a table."""

from itertools import chain
from pathlib import Path

from stilts.knowledge.documents.xlsx import open_workbook
from stilts.knowledge.tables.grid import Grid, Row, choose_sheet, filled, sheet_notes, take
from stilts.knowledge.tables.layout import find_table

_PEEK_ROWS = 20


def read_sheet(path: Path, wanted: str) -> Grid:
    """By default the first sheet that holds a table, since a page of notes often comes first."""
    with open_workbook(path) as workbook:
        names = list(workbook.sheets)
        heads: dict[str, list[Row]] = {}
        for name in [choose_sheet(names, wanted)] if wanted else names:
            heads[name] = take(workbook.sheets[name], _PEEK_ROWS)
            if sum(filled(row) > 1 for row in heads[name]) > 1:
                break
        else:
            name = max(heads, key=lambda name: sum(map(bool, heads[name])))
        grid = find_table(chain(heads[name], workbook.sheets[name]))
    grid.sheets = names
    grid.notes += sheet_notes(names, name) + workbook.notes
    return grid
