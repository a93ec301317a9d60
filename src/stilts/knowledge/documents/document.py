"""What a reader finds in a file, and the document that is made of it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Literal, NamedTuple

from pydantic import Field

from stilts.core.errors import ToolError
from stilts.core.events import Progress
from stilts.core.messages import Frozen

_MAX_TABLE_CHARS = 100_000_000

Method = Literal["text layer", "OCR", "vision model", "subtitles", "transcript"]
Report = Callable[[Progress], None]
"""Hears of each slow step before it is taken, and may raise to stop the work."""
Memo = Callable[[str, Callable[[], str]], str]
"""Gives the text that it has under a key, or else makes and keeps it."""


class Block(Frozen):
    text: str
    place: str
    """A citation: "page 3", "Sorting", "lines 10-24" or "sheet Sales"."""
    heading: str = ""


class Reading(Frozen):
    """How a document was read."""

    path: str
    key: str = Field(default="", exclude=True)
    """What the library has its passages under."""
    chars: int = 0
    methods: tuple[Method, ...] = ("text layer",)
    notes: tuple[str, ...] = ()


class Document(Reading):
    blocks: tuple[Block, ...] = Field(exclude=True)


@dataclass(frozen=True)
class Source:
    """What a reader is asked to read."""

    path: Path
    pages: str = ""
    ocr: bool | None = None
    """On every page, on none, or else on those without a text layer."""
    max_ocr_pages: int = 50
    report: Report = lambda progress: None
    memo: Memo = lambda key, make: make()
    without_ocr: str = "OCR was turned off. Leave out `ocr` to use it."
    """What to say of a scan if `ocr` is false."""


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
    methods: Sequence[Method] = ("text layer",)
    has_markup: bool = True
    """Whether `# Title`, or an underline, makes a heading."""


def table_lines(rows: Sequence[Sequence[str]], number: int = 0, place: str = "") -> list[Line]:
    """A paragraph that holds a Markdown table, whose header is the first row."""
    # A merged cell or a shared string is stored once, however often it is shown.
    if sum(len(cell) for row in rows for cell in row) > _MAX_TABLE_CHARS:
        raise ToolError(f"A table in it has over {_MAX_TABLE_CHARS:,} characters. Split the file.")
    texts = ["| " + " | ".join(" ".join(cell.split()) for cell in row) + " |" for row in rows]
    if len(rows) > 1:
        texts.insert(1, "|" + "---|" * len(rows[0]))
    return [Line(text, number, place) for text in ("", *texts, "")]


def sheet_lines(cells: Iterable[Sequence[object]], place: str = "") -> list[Line]:
    """Any titles, then the table. Its rows are numbered from the one below the header."""
    rows = [list(map(str, row)) for row in cells if row]
    filled = [len(row) - row.count("") for row in rows]
    least = max(median(filled or [0]) / 2, 1)
    top = next((n for n, count in enumerate(filled) if count > least), len(rows))
    used = sorted({n for row in rows[top:] for n, cell in enumerate(row) if cell})
    table = table_lines([row[used[0] : used[-1] + 1] for row in rows[top:]]) if used else []
    # A blank line, the header and its rule come before the first row.
    body = [Line(line.text, max(n - 2, 1), place) for n, line in enumerate(table)]
    titles = [
        Line(" ".join(filter(None, row)), 1 if body else n, place)
        for n, row in enumerate(rows[:top], 1)
    ]
    return titles + body
