"""The paragraphs, tables and notes of a Word document, in order.

It is read from the XML, since python-docx omits tracked insertions, content controls, text boxes,
footnotes and equations.
"""

import posixpath
import re
import zipfile
from collections.abc import Iterator

from lxml import etree  # type: ignore[import-untyped]

from stilts.knowledge.documents.document import Content, Line, Source, table_lines
from stilts.knowledge.documents.files import MAX_UNPACKED, check_archive, parse_xml, parsing
from stilts.knowledge.documents.notation import Element, local_name, office_equation, raised, struck
from stilts.knowledge.documents.word_lists import Lists, W, setting

_STRICT = b"http://purl.oclc.org/ooxml/wordprocessingml/main"
_NOT_SHOWN = {"pPr", "rPr", "del", "moveFrom", "rt", "Fallback"}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_NOTES = {"footnoteReference": "footnotes", "endnoteReference": "endnotes"}
_MARGINS = ("header", "footer")
_HEADING_STYLE = re.compile(r"heading \d|title$", re.IGNORECASE)
_OFF = ("", "0", "false", "off")
_MOST_COLUMNS, _MOST_LEVELS = 63, 9
"""Word's own limits."""
_LONGEST_CELL = 1_000


def read(source: Source) -> Content:
    with parsing(source.path):
        check_archive(source.path, MAX_UNPACKED)
        with zipfile.ZipFile(source.path) as package:
            document = _Document(package)
            return Content(list(document.lines()), document.notes(), unit="paragraph")


class _Document:
    def __init__(self, package: zipfile.ZipFile) -> None:
        self._package = package
        [main] = self._related("", "officeDocument")
        self._main, self._body = main, self._xml(main).find(f"{W}body")
        self._styles = {each.get(f"{W}styleId"): each for each in self._part("styles")}
        self._lists = Lists(self._part("numbering"))
        self._notes = {
            (name, note.get(f"{W}id")): note
            for name, part in _NOTES.items()
            for note in self._part(part)
        }
        self._cited = 0
        self._asides: list[Element] = []
        """The text boxes and notes of the paragraph that is being read, which follow it."""
        self._marks: dict[Element, str] = {}

    def lines(self) -> Iterator[Line]:
        for number, element in enumerate(_within(self._body, "p", "tbl"), 1):
            yield from self._block(element, number)
        names = (name for kind in _MARGINS for name in self._related(self._main, kind))
        texts = (" ".join(self._inside(self._xml(name)).split()) for name in names)
        for text in dict.fromkeys(texts):
            if any(map(str.isalpha, text)):
                yield Line(text, place="page header or footer")

    def notes(self) -> list[str]:
        unread = {"commentReference": "comments", "chart": "charts", "relIds": "SmartArt"}
        found = [what for name, what in unread.items() if self._body.findall(f".//{{*}}{name}")]
        return [f"Its {' and '.join(found)} were not read."] * bool(found)

    def _related(self, name: str, kind: str) -> list[str]:
        folder, file = posixpath.split(name)
        listing = posixpath.join(folder, "_rels", f"{file}.rels")
        if listing not in (members := self._package.namelist()):
            return []
        links = (each for each in self._xml(listing) if each.get("Type", "").endswith(f"/{kind}"))
        names = (posixpath.normpath(posixpath.join(folder, each.get("Target"))) for each in links)
        return [name.lstrip("/") for name in names if name.lstrip("/") in members]

    def _part(self, kind: str) -> Element:
        return next(map(self._xml, self._related(self._main, kind)), etree.Element(kind))

    def _xml(self, name: str) -> Element:
        return parse_xml(self._package.read(name).replace(_STRICT, W.strip("{}").encode()))

    def _block(self, element: Element, number: int) -> Iterator[Line]:
        if element.tag == f"{W}p":
            yield from self._paragraph(element, number)
        elif _is_a_frame(element):
            for cell in _within(element, "tc"):
                for inner in _within(cell, "p", "tbl"):
                    yield from self._block(inner, number)
        else:
            yield from table_lines(self._rows(element), number)
        asides, self._asides = self._asides, []
        for aside in asides:
            if mark := self._marks.get(aside):
                yield Line(f"{mark}: {' '.join(self._inside(aside).split())}", number)
            else:
                for inner in _within(aside, "p", "tbl"):
                    yield from self._block(inner, number)

    def _paragraph(self, element: Element, number: int) -> list[Line]:
        text, chain = self._inside(element).rstrip(), self._chain(element)
        label, style = self._label(chain, text), setting(chain[1], "name") if chain[1:] else ""
        outline = _inherited(chain, "pPr/outlineLvl")
        is_heading = _HEADING_STYLE.match(style) or (outline not in ("", "9") and len(text) <= 120)
        if text and is_heading:
            return [Line(" ".join([*label.split(), *text.split()]), number, is_heading=True)]
        if text and label:
            return [Line(line, number) for line in f"{label} {text}".split("\n")]
        return [Line(line, number) for line in ("", *text.split("\n"))]

    def _chain(self, paragraph: Element) -> list[Element]:
        """The paragraph, its style, and the styles that that is based on."""
        chain, name = [paragraph], setting(paragraph, "pPr/pStyle")
        while (style := self._styles.get(name)) is not None and style not in chain:
            chain.append(style)
            name = setting(style, "basedOn")
        return chain

    def _label(self, chain: list[Element], text: str) -> str:
        list_id = _inherited(chain, "pPr/numPr/numId")
        if list_id in _OFF or (not text and setting(chain[0], "pPr/rPr/del")):
            return ""
        depth = int(_inherited(chain, "pPr/numPr/ilvl") or 0)
        return self._lists.next_label(list_id, min(max(depth, 0), _MOST_LEVELS - 1))

    def _rows(self, table: Element) -> list[list[str]]:
        rows: list[list[str]] = []
        for row in _within(table, "tr"):
            if setting(row, "trPr/del"):
                continue
            cells = [""] * _columns(row, "trPr/gridBefore")
            for cell in _within(row, "tc"):
                above = rows[-1][len(cells) : len(cells) + 1] if rows else []
                is_merged = setting(cell, "tcPr/vMerge") in ("on", "continue")
                cells += above if is_merged and above else [self._inside(cell)]
                cells += [""] * (_columns(cell, "tcPr/gridSpan") - 1)
            rows.append(cells)
        return rows

    def _inside(self, element: Element) -> str:
        # One run that is struck out may follow another.
        return "".join(map(self._text, element)).replace("~~~~", "")

    def _text(self, element: Element) -> str:
        name = local_name(element)
        if name in _NOT_SHOWN:
            return ""
        if name == "t":
            return str(element.text or "")
        if name == "r":
            return self._run(element)
        if name == "oMath":
            return office_equation(element)
        if name == "txbxContent":
            self._asides.append(element)
            return ""
        if (note := self._notes.pop((name, element.get(f"{W}id")), None)) is not None:
            self._cited += 1
            self._asides.append(note)
            return self._marks.setdefault(note, f"[^{self._cited}]")
        text = self._inside(element)
        if name == "p":
            return f"{self._label(self._chain(element), text)} {text}\n"
        return _CHARACTERS.get(name, text)

    def _run(self, run: Element) -> str:
        if (look := run.find(f"{W}rPr")) is None:
            return self._inside(run)
        if setting(look, "vanish") not in _OFF:
            return ""
        text = self._inside(run)
        text = raised(text) if setting(look, "vertAlign") == "superscript" else text
        is_struck = any(setting(look, name) not in _OFF for name in ("strike", "dstrike"))
        return struck(text) if is_struck else text


def _within(parent: Element, *names: str) -> Iterator[Element]:
    """The outermost elements of these names, through whatever wraps them."""
    for child in parent:
        if (name := local_name(child)) in names:
            yield child
        elif name not in _NOT_SHOWN:
            yield from _within(child, *names)


def _inherited(chain: list[Element], path: str) -> str:
    return next(filter(None, (setting(each, path) for each in chain)), "")


def _columns(element: Element, path: str) -> int:
    return min(int(setting(element, path) or 0), _MOST_COLUMNS)


def _is_a_frame(table: Element) -> bool:
    """Whether the table only lays out the page, as in a CV or a newsletter."""
    sizes = (sum(len(t.text or "") for t in cell.iter(f"{W}t")) for cell in _within(table, "tc"))
    return table.find(f".//{W}tbl") is not None or any(size > _LONGEST_CELL for size in sizes)
