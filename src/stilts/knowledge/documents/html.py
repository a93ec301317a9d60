"""The text that a browser shows of an HTML page, without its menus."""

import re
from collections.abc import Iterator

from charset_normalizer.utils import any_specified_encoding
from lxml import etree  # type: ignore[import-untyped]

from stilts.core.errors import ToolError
from stilts.knowledge.documents.document import Content, Line, Source, table_lines
from stilts.knowledge.documents.files import check_count, checked_version, parsing
from stilts.knowledge.documents.notation import Element, local_name, mathml, numeral, raised, struck
from stilts.knowledge.documents.text import MAX_BYTES
from stilts.workspace.text import decode, read_bytes

_BLOCKS = {
    *("address", "article", "aside", "blockquote", "caption", "dd", "details", "div", "dl", "dt"),
    *("fieldset", "figcaption", "figure", "footer", "form", "header", "hr", "main", "ol", "p"),
    *("section", "summary", "table", "td", "th", "tr", "ul"),
}
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_NOT_SHOWN = ("head", "script", "style", "template", "nav", "svg", "select")
_SELF_CLOSED = re.compile(r"<(title|script|style|textarea|iframe)\b[^<>]*/>", re.IGNORECASE)
"""XHTML may write these empty, where to HTML all that follows would be their content."""
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_WIDEST_SPAN = 50
_LONGEST_CELL = 1_000
_UNDISPLAYED = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_STRUCK = ("del", "s", "strike")
_NOT_LEGACY = ("ascii", "latin_1", "utf_")
"""A page that says one of these, and is not Unicode, was saved as cp1252."""
_WIDER = {"gb2312": "gb18030", "gbk": "gb18030", "shift_jis": "cp932", "euc_kr": "cp949"}
"""What a browser takes these to mean."""


def read(source: Source) -> Content:
    checked_version(source.path, MAX_BYTES)
    markup = markup_of(read_bytes(source.path, MAX_BYTES), source.path.name)
    check_count(source.path, markup.count("<"), "tags")
    with parsing(source.path):
        return Content(lines_of(markup, source.path.name), unit="paragraph", has_markup=False)


def markup_of(data: bytes, name: str) -> str:
    declared = any_specified_encoding(data) or "ascii"
    legacy = "cp1252" if declared.startswith(_NOT_LEGACY) else declared
    return decode(data, name, _WIDER.get(legacy, legacy)).text


def lines_of(markup: str, name: str = "The page") -> list[Line]:
    parser = etree.HTMLParser(
        encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True
    )
    root = etree.fromstring(_SELF_CLOSED.sub("", markup).encode() or b" ", parser)
    if root is None:
        return []
    etree.strip_tags(root, "font")  # Old pages leave hundreds open, each inside the last.
    page = _Page()
    try:
        if parser.error_log.filter_from_fatals():  # It gives up at a depth of 2,048.
            raise RecursionError
        spell_out(root)
        page.add(root)
    except RecursionError:
        raise ToolError(f"{name} is nested too deeply to be read. Print it to PDF.") from None
    page.end_paragraph()
    return page.lines


def spell_out(root: Element) -> None:
    """Puts into the text what would be lost with the tags."""
    for element in root.iter("ol"):
        step = -1 if element.get("reversed") is not None else 1
        items = list(filter(_is_shown, element.findall("li")))
        number = _number(element, "start", 1 if step > 0 else len(items)) - step
        for item in items:
            number = _number(item, "value", number + step)
            item.set("label", f"{numeral(number, element.get('type', '1'))}.")
    for element in reversed(list(root.iter("math", "m:math", "mml:math", "sup", *_STRUCK))):
        if element.xpath(".//p | .//li | .//div"):
            continue
        text = mathml(element) if local_name(element) == "math" else "".join(_texts(element))
        text = struck(text) if element.tag in _STRUCK else text
        del element[:]
        element.text = _NOT_XML.sub(" ", raised(text) if element.tag == "sup" else text)
        element.tag = "span"


def _number(element: Element, name: str, otherwise: int) -> int:
    value = element.get(name, "").strip()
    return int(value[:9]) if value.isdecimal() else otherwise


class _Page:
    def __init__(self) -> None:
        self.lines: list[Line] = []
        self._pieces: list[str] = []
        self._bullet = ""
        self._count = 0

    def add(self, element: Element) -> None:
        if not _is_shown(element):
            return
        if element.tag in _HEADINGS:
            # Manuals end a heading with a link to itself.
            self._set_apart([Line(_flat(element).rstrip("¶# "), is_heading=True)])
        elif element.tag == "pre":
            code = "".join(_texts(element)).strip("\n").split("\n")
            self._set_apart([Line(line.rstrip()) for line in code])
        elif element.tag == "table" and (rows := _rows(element)):
            captions = [Line(_flat(caption)) for caption in element.findall("caption")]
            self._set_apart([*captions, *table_lines(rows)])
        elif element.tag == "li":
            self._end_line()
            self._bullet = f"{element.get('label', '-')} "
            self._add_content(element)
            self._end_line()
            self._bullet = ""
        elif element.tag == "br":
            self._end_line()
        elif element.tag in _BLOCKS:
            self.end_paragraph()
            self._add_content(element)
            self.end_paragraph()
        else:
            self._add_content(element)

    def end_paragraph(self) -> None:
        self._end_line()
        if self.lines and self.lines[-1].text:
            self.lines.append(Line(""))

    def _add_content(self, element: Element) -> None:
        self._pieces.append(element.text or "")
        for child in element:
            self.add(child)
            self._pieces.append(child.tail or "")

    def _end_line(self) -> None:
        text = " ".join("".join(self._pieces).split()).rstrip("¶")
        self._pieces = []
        if text:
            self._count += not (self.lines and self.lines[-1].text)
            self.lines.append(Line(self._bullet + text, self._count))
            self._bullet = ""

    def _set_apart(self, lines: list[Line]) -> None:
        self.end_paragraph()
        self._count += 1
        self.lines += [line._replace(number=self._count) for line in lines]
        self.lines.append(Line(""))


def _is_shown(element: Element) -> bool:
    is_hidden = element.get("hidden") not in (None, "until-found")
    is_hidden = is_hidden or bool(_UNDISPLAYED.search(element.get("style", "")))
    return not (element.tag in _NOT_SHOWN or is_hidden or element.get("role") == "navigation")


def _texts(element: Element) -> Iterator[str]:
    gap = "\n" * (element.tag in _BLOCKS or element.tag in ("br", "li"))
    yield gap + (element.text or "")
    for child in element:
        if _is_shown(child):
            yield from _texts(child)
        yield "\n" * (child.tag in _BLOCKS) + (child.tail or "")


def _flat(element: Element) -> str:
    return " ".join("".join(_texts(element)).split())


def _rows(table: Element) -> list[list[str]]:
    """None for a table that only lays out the page."""
    if table.xpath(".//table | .//h1 | .//h2 | .//h3"):
        return []
    rows: list[list[str]] = []
    spanning: dict[int, tuple[int, str]] = {}
    """For a column, the last row that a cell above reaches down to, and its text."""
    for number, row in enumerate(filter(_is_shown, table.iter("tr"))):
        cells: list[str] = []
        for cell in (*row.xpath("td | th"), None):
            while (above := spanning.get(len(cells))) and above[0] >= number:
                cells.append(above[1])
            if cell is not None:
                spanning[len(cells)] = number + _span(cell, "rowspan") - 1, (text := _flat(cell))
                cells += [text] + [""] * (_span(cell, "colspan") - 1)
        rows += [cells] * any(cells)
    holds_prose = any(len(cell) > _LONGEST_CELL for row in rows for cell in row)
    return [] if holds_prose or max(map(len, rows), default=0) < 2 else rows


def _span(cell: Element, name: str) -> int:
    return min(max(_number(cell, name, 1), 1), _WIDEST_SPAN)
