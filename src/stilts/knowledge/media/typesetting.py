"""Sections of a transcript as a PDF."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from unicodedata import bidirectional

from stilts.core.errors import ToolError
from stilts.knowledge.media.lecture import Section
from stilts.knowledge.media.transcript import clock

MAX_CHARS = 1_000_000

_TEMPLATE = Path(__file__).with_name("lecture.typ")
_NO_FONT = "No installed font has some of its characters, which show as boxes."
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class Typeset(NamedTuple):
    pdf: bytes
    warning: str = ""


def typeset(title: str, origin: str, sections: Sequence[Section], language: str) -> Typeset:
    """`origin` is the small print under the title."""
    import typst

    words = "".join(passage.text for section in sections for passage in section.passages)
    if len(words) > MAX_CHARS:
        raise ToolError(
            f"The transcript has {len(words):,} characters, "
            f"and the limit is {MAX_CHARS:,}. Split it."
        )
    directions = Counter(map(bidirectional, words))
    lecture = {
        "title": _printable(title),
        "origin": _printable(origin),
        "language": language or "en",
        "rtl": directions["R"] + directions["AL"] > directions["L"],
        "sections": list(map(_section, sections)),
    }
    inputs = {"lecture": json.dumps(lecture)}
    try:
        # Only an archival PDF is refused for a character that no font has.
        return Typeset(typst.compile(_TEMPLATE, sys_inputs=inputs, pdf_standards="a-2b"))
    except typst.TypstError as error:
        warning = _NO_FONT if "could not be displayed" in str(error) else ""
    return Typeset(typst.compile(_TEMPLATE, sys_inputs=inputs), warning)


def _section(section: Section) -> dict[str, object]:
    passages = [
        {"time": "" if p.start is None else clock(p.start), "text": _printable(p.text)}
        for p in section.passages
    ]
    return {"title": _printable(section.title), "passages": passages}


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub(" ", text).strip()
