"""CSV and its relatives, as a table of the cells as they are written."""

from stilts.knowledge.documents.document import Content, Source, sheet_lines
from stilts.knowledge.documents.text import text_of
from stilts.knowledge.tables.delimited import split_rows


def read(source: Source) -> Content:
    rows = split_rows(text_of(source.path), source.path.name)
    return Content(sheet_lines(rows), unit="row", has_markup=False)
