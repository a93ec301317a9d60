"""Markdown, reStructuredText and plain text."""

import re
from pathlib import Path

from stilts.knowledge.documents.document import Content, Line, Source
from stilts.knowledge.documents.files import check_count, checked_version
from stilts.workspace.text import read_text

MAX_BYTES = 20_000_000

_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(\w[\w-]*:.*?\n)---[ \t]*$", re.DOTALL | re.MULTILINE)


def read(source: Source) -> Content:
    # Its closing rule would make a heading of its last line.
    return Content(numbered(_FRONT_MATTER.sub(r"\n\1", text_of(source.path))))


def text_of(path: Path) -> str:
    checked_version(path, MAX_BYTES)
    text = read_text(path, MAX_BYTES).text
    check_count(path, text.count("\n"), "lines")
    return text


def numbered(text: str) -> list[Line]:
    return [Line(line.rstrip(), n) for n, line in enumerate(text.split("\n"), 1)]
