"""The paragraphs and tables of a Word document, in order."""

import re
from collections.abc import Iterator
from typing import Any

import docx

from stilts.knowledge.documents.document import Content, Line, Source, table_lines
from stilts.knowledge.documents.files import check_archive, parsing

_MAX_UNPACKED = 50_000_000
_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"
_NOT_SHOWN = {f"{_W}pPr", f"{_W}del", f"{_W}moveFrom", _FALLBACK}
_CHARACTERS = {f"{_W}tab": "\t", f"{_W}br": "\n", f"{_W}cr": "\n", f"{_W}noBreakHyphen": "-"}
_HEADING_STYLE = re.compile(r"heading \d|title$", re.IGNORECASE)

# python-docx's own paragraphs omit tracked insertions, content controls and text boxes, so the
# text is taken from its XML elements.
Element = Any


def read(source: Source) -> Content:
    with parsing(source.path):
        check_archive(source.path, _MAX_UNPACKED)
        document = docx.Document(str(source.path))
        styles = {style.style_id: style.name or "" for style in document.styles}
        lines: list[Line] = []
        for number, element in enumerate(_within(document.element.body, "p", "tbl"), 1):
            if element.tag == f"{_W}tbl":
                lines += table_lines([_cells(row) for row in _within(element, "tr")], number)
            else:
                lines += _paragraph(element, styles.get(element.style, ""), number)
        has_notes = next(document.element.iter(f"{_W}footnoteReference"), None) is not None
    return Content(lines, ["Its footnotes were not read."] * has_notes, unit="paragraph")


def _within(parent: Element, *names: str) -> Iterator[Element]:
    """The outermost elements of these names, through whatever wraps them."""
    for child in parent:
        if str(child.tag).removeprefix(_W) in names:
            yield child
        elif child.tag not in _NOT_SHOWN:
            yield from _within(child, *names)


def _paragraph(element: Element, style: str, number: int) -> list[Line]:
    text = _text(element).rstrip()
    if text and _HEADING_STYLE.match(style):
        return [Line(" ".join(text.split()), number, is_heading=True)]
    if text and (style.startswith("List") or element.find(f"{_W}pPr/{_W}numPr") is not None):
        return [Line(f"- {line}", number) for line in text.split("\n")]
    return [Line(line, number) for line in ("", *text.split("\n"))]


def _cells(row: Element) -> list[str]:
    cells = []
    for cell in _within(row, "tc"):
        # Word allows 63 columns.
        cells += [_text(cell)] + [""] * (min(cell.grid_span, 63) - 1)
    return cells


def _text(element: Element) -> str:
    if element.tag == f"{_W}t":
        return str(element.text or "")
    inside = "".join(_text(child) for child in element if child.tag not in _NOT_SHOWN)
    return inside + "\n" if element.tag == f"{_W}p" else _CHARACTERS.get(element.tag, inside)
