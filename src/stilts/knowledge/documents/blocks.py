"""Cutting a document's lines into passages that make sense alone."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from stilts.knowledge.documents.document import Block, Content, Line
from stilts.knowledge.documents.headings import fenced, mark_headings

MIN_CHARS = 200
MAX_CHARS = 700

_DEPENDENT = re.compile(r"\s|```|~~~|>>>|[|$]|\+-|=+ +=|[-*+•] |\d+[.)] |\.\. code")
"""How code, a table or a list begins: each leans on the paragraph before it."""
_HEADER_RULE = re.compile(r"\s*+(\|? *:?-+:? *\|[-:| ]*|\+=[=+]+|=+ +=[= ]*)")
_HEADER_LINES = 4
_TYPESET = str.maketrans(
    {"\xa0": " ", "\xad": "", "\u200b": "", "\ufeff": ""}
    | dict(zip("\ufb00\ufb01\ufb02\ufb03\ufb04", ("ff", "fi", "fl", "ffi", "ffl"), strict=True))
)

Paragraph = list[Line]


def cut(content: Content) -> Iterator[Block]:
    heading = ""
    plain = [line if line.text.isascii() else _plain(line) for line in content.lines]
    marked = mark_headings(plain) if content.has_markup else plain
    for place, paragraphs in groupby(_paragraphs(marked), lambda lines: lines[0].place):
        for passage in _passages([piece for lines in paragraphs for piece in _pieces(lines)]):
            for first, *_ in passage:
                heading = first.text if first.is_heading else heading
            yield Block(
                text="\n\n".join("\n".join(line.text for line in lines) for lines in passage),
                place=place or heading or _span(content.unit, passage),
                heading=heading,
            )


def _plain(line: Line) -> Line:
    """Without what only typesetting needs, or half a surrogate pair, which cannot be stored."""
    return line._replace(text=line.text.translate(_TYPESET).encode(errors="replace").decode())


def _paragraphs(lines: Sequence[Line]) -> Iterator[Paragraph]:
    """A heading is a paragraph of its own, and fenced code is one in spite of its blank lines."""
    paragraph: Paragraph = []
    for line, is_code in zip(lines, fenced(lines), strict=True):
        if paragraph and (
            not (line.text or is_code)
            or line.is_heading
            or paragraph[0].is_heading
            or line.place != paragraph[0].place
        ):
            yield paragraph
            paragraph = []
        if line.text or paragraph:
            paragraph.append(line)
    if paragraph:
        yield paragraph


def _pieces(paragraph: Paragraph) -> Iterator[Paragraph]:
    """The paragraph in parts that fit a block. Each part of a table repeats its header."""
    header = _header(paragraph)
    room = max(MAX_CHARS - _size(header), MIN_CHARS)
    piece: Paragraph = []
    size = 0
    for whole in paragraph[len(header) :]:
        for line in _wrapped(whole):
            if piece and line.text and size + len(line.text) > room:
                yield header + piece
                piece, size = [], 0
            piece.append(line)
            size += len(line.text) + 1
    yield header + piece


def _header(paragraph: Paragraph) -> Paragraph:
    for n, line in enumerate(paragraph[1:_HEADER_LINES], 2):
        if _HEADER_RULE.fullmatch(line.text) and _size(paragraph[:n]) <= 2 * MAX_CHARS:
            return paragraph[:n]
    return []


def _wrapped(line: Line) -> Iterator[Line]:
    """A line that is too long, cut after a sentence or else after a word."""
    text, start = line.text, 0
    while len(text) - start > MAX_CHARS:
        ends = (
            text.rfind(mark, start + MIN_CHARS, start + MAX_CHARS) for mark in (". ", "。", " ")
        )
        end = next((end + 1 for end in ends if end > 0), start + MAX_CHARS)
        yield line._replace(text=text[start:end].rstrip())
        start = end + (text[end] == " ")
    yield line._replace(text=text[start:]) if start else line


def _passages(paragraphs: Sequence[Paragraph]) -> Iterator[list[Paragraph]]:
    passage: list[Paragraph] = []
    size = 0
    for group in _groups(paragraphs):
        added = sum(map(_size, group))
        # A short end of a section joins what comes before it, if there is room.
        is_full = size + added > MAX_CHARS or min(size, added) >= MIN_CHARS
        if passage and (group[0][0].is_heading or is_full):
            yield passage
            passage, size = [], 0
        passage += group
        size += added
    if passage:
        yield passage


def _groups(paragraphs: Sequence[Paragraph]) -> Iterator[list[Paragraph]]:
    """Paragraphs that must not be parted: a heading or a short lead-in, and what follows it."""
    group: list[Paragraph] = []
    size = 0
    for paragraph in paragraphs:
        if group and not _leads(group[-1], size, paragraph):
            yield group
            group, size = [], 0
        group.append(paragraph)
        size += _size(paragraph)
    if group:
        yield group


def _leads(last: Paragraph, size: int, following: Paragraph) -> bool:
    if last[0].is_heading:
        return size < MAX_CHARS
    if following[0].is_heading:
        return False
    depends = last[-1].text.endswith(":") or bool(_DEPENDENT.match(following[0].text))
    return depends and (size < MIN_CHARS or size + _size(following) <= MAX_CHARS)


def _size(paragraph: Paragraph) -> int:
    return sum(len(line.text) + 1 for line in paragraph)


def _span(unit: str, passage: Sequence[Paragraph]) -> str:
    header = _header(passage[0])
    rest = passage[0][len(header) :]
    is_repeated = header and rest and rest[0].number > header[-1].number + 1
    opening = rest if is_repeated else passage[0]
    first, last = opening[0].number, passage[-1][-1].number
    return f"{unit} {first}" if first == last else f"{unit}s {first}-{last}"
