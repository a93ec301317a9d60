"""The main text of a web page, under the anchors that a link can point to."""

import re
import warnings
from collections.abc import Iterator, Sequence

from lxml import etree, html  # type: ignore[import-untyped]
from w3lib.encoding import html_to_unicode

from stilts.knowledge.documents.document import Line
from stilts.knowledge.documents.html import lines_of, spell_out
from stilts.knowledge.documents.notation import Element

_MARK = "\ufdd0"
"""A non-character. Two of them carry a heading's anchor through the reader of HTML files."""
_MARKED = re.compile(f"{_MARK}([^{_MARK}]*){_MARK}")
_CONTROL = re.compile(
    f"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff{_MARK}\ufffe\uffff]"
)
_MAIN = "(//main | //*[@role='main'])[not(@hidden)]"
_NOT_TEXT = (
    "//body//*[self::style or self::noscript or self::template or self::nav"
    " or self::button or @aria-hidden='true'"
    " or contains(translate(@style, ' ', ''), 'display:none')]"
    "[not(descendant-or-self::main)]"  # A dialogue about cookies hides all that is behind it.
)
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_LIST_STARTS, _LIST_ENDS = "(", ")"
"""In place of an anchor, since what follows a list of definitions is not about its last one."""


def text_of(body: bytes, content_type: str) -> str:
    """Decoded as a browser would: by its BOM, the header or its own declaration."""
    return _CONTROL.sub("", html_to_unicode(content_type, body)[1]).replace("\r\n", "\n")


def spaced(text: str) -> str:
    return " ".join(_CONTROL.sub("", text).split())


def parse_html(body: bytes, content_type: str) -> Element:
    parser = html.HTMLParser(
        encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True
    )
    try:
        return html.document_fromstring(text_of(body, content_type).encode(), parser)
    except etree.ParserError:
        return html.Element("html")


def main_lines(page: Element) -> list[Line]:
    """It takes the page apart."""
    for element in page.xpath(_NOT_TEXT):
        element.tag = "script"
    etree.strip_elements(page, "script", with_tail=False)
    main = next(iter(page.xpath(_MAIN)), None)
    main = _guessed_main(page) if main is None else main
    _mark_anchors(main)
    return list(_placed(lines_of(html.tostring(main, encoding="unicode", with_tail=False))))


def _guessed_main(page: Element) -> Element:
    """Only for a page that marks none, since trafilatura loses anchors and definition lists."""
    with warnings.catch_warnings(action="ignore"):  # Of a SOCKS library that is not used.
        from trafilatura import extract

    spell_out(page)  # Or it would drop what is raised, and count each list from 1.
    for item in page.xpath("//ol/li[@label]"):
        item.text = f"{item.attrib.pop('label')} {_CONTROL.sub('', item.text or '')}"
    for numbered in page.iter("ol"):
        numbered.tag = "ul"
    found = extract(html.tostring(page), output_format="html", favor_recall=True)
    return parse_html(found.encode(), "text/html; charset=utf-8") if found else page


def _mark_anchors(main: Element) -> None:
    """A manual's entry for a function or an option is a term with an anchor. It gets a heading."""
    for definitions in main.xpath(".//dl[dt[@id or */@id]]"):
        definitions.insert(0, _label("h6", _LIST_STARTS))
        definitions.append(_label("h6", _LIST_ENDS))
    for element in list(main.iter("dt", *_HEADINGS)):
        if anchor := _anchor(element):
            element.tag = "h6"
            element.insert(0, _label("span", anchor))


def _label(tag: str, anchor: str) -> Element:
    label = html.Element(tag)
    label.text = f"{_MARK}{anchor}{_MARK}"
    return label


def _anchor(element: Element) -> str:
    parent = element.getparent()
    opens_a_section = element.tag != "dt" and parent is not None and parent.tag == "section"
    names = [element.get("id"), opens_a_section and parent.get("id"), *element.xpath("./*/@id")]
    return next((f"#{spaced(name)}" for name in names if name), "")


def _placed(lines: Sequence[Line]) -> Iterator[Line]:
    heading, shown = Line(""), Line("")
    outer: list[Line] = []
    for line in lines:
        anchor = spaced("".join(_MARKED.findall(line.text)[:1]))
        text = _CONTROL.sub("", _MARKED.sub("", line.text))
        if not line.is_heading:
            if line.text and heading.text and shown != heading:
                yield (shown := heading)
            yield line._replace(text=text, place=shown.place)
        elif anchor == _LIST_STARTS:
            outer.append(heading)
        elif anchor == _LIST_ENDS:
            heading = outer.pop() if outer else heading
        elif text := spaced(text).rstrip("¶# "):
            heading = shown = Line(text, place=anchor or text.lstrip("#"), is_heading=True)
            yield heading
