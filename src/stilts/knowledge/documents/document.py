"""What a reader finds in a file, and the document that is made of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from stilts.core.messages import Frozen


class Block(Frozen):
    text: str
    place: str
    """A citation: "page 3", "Sorting", "lines 10-24" or "sheet Sales"."""
    heading: str = ""


class Document(Frozen):
    path: str
    blocks: tuple[Block, ...] = Field(exclude=True)
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Source:
    """What a reader is asked to read."""

    path: Path
    pages: str = ""


class Line(NamedTuple):
    """A line with no text ends a paragraph."""

    text: str
    number: int = 0
    place: str = ""
    """Its page or sheet, in a format that has them."""
    is_heading: bool = False


@dataclass(frozen=True)
class Content:
    lines: Sequence[Line]
    notes: Sequence[str] = ()
    unit: str = "line"
    """What `Line.number` counts."""


def table_lines(rows: Sequence[Sequence[str]], number: int = 0, place: str = "") -> list[Line]:
    """A paragraph that holds a Markdown table, whose header is the first row."""
    texts = ["| " + " | ".join(" ".join(cell.split()) for cell in row) + " |" for row in rows]
    if len(rows) > 1:
        texts.insert(1, "|" + "---|" * len(rows[0]))
    return [Line(text, number, place) for text in ("", *texts, "")]
