"""Markdown, reStructuredText and plain text."""

import re

from stilts.knowledge.documents.document import Content, Line, Source
from stilts.knowledge.documents.files import checked_version
from stilts.workspace.text import read_text

_MAX_BYTES = 20_000_000
_FRONT_MATTER = re.compile(r"\A---\n(\w[\w-]*:.*?\n)---$", re.DOTALL | re.MULTILINE)


def read(source: Source) -> Content:
    checked_version(source.path, _MAX_BYTES)
    text = read_text(source.path, _MAX_BYTES).text
    # Its closing rule would make a heading of its last line.
    text = _FRONT_MATTER.sub(r"\n\1", text)
    return Content([Line(line.rstrip(), n) for n, line in enumerate(text.split("\n"), 1)])
