"""The text layer of a PDF, with paragraphs and headings told from its layout."""

import ctypes
import math
import re
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import groupby, pairwise
from typing import NamedTuple

import pypdfium2 as pdfium
from pypdfium2 import raw

from stilts.core.errors import ToolError
from stilts.knowledge.documents.document import Content, Line, Source

MAX_PAGES = 3_000

_PDFIUM = threading.Lock()
"""PDFium may be used by one thread at a time, even for different documents."""
_RANGE = re.compile(r"\s*(\d{1,9})\s*(?:([-\u2013])\s*(\d{0,9})\s*)?")
_SOFT_HYPHENS = dict.fromkeys((0x02, 0xFFFE))
_HEADING_SCALE = 1.15
_HEADING_CHARS = 100


class _Printed(NamedTuple):
    text: str
    baseline: float
    size: float


def read(source: Source) -> Content:
    name = source.path.name
    try:
        with _PDFIUM, closing(pdfium.PdfDocument(source.path)) as pdf:
            total = len(pdf)
            pages = {n: _printed_lines(pdf, n) for n in _chosen(source.pages, total, name)}
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise ToolError(f"{name} is encrypted. Save a copy without a password.") from None
        raise ToolError(f"{name} is corrupt, or is not really PDF. Export it again.") from None
    notes = [f"Read only {_spans(list(pages))} of {total}."] if len(pages) < total else []
    if unread := [number for number, lines in pages.items() if not lines]:
        gap = f"no text layer on {_spans(unread)} (a scan, a picture or a blank page)"
        if len(unread) == len(pages):
            raise ToolError(f"{name} has {gap}. Run OCR on it first.")
        notes.append(f"Not read: there is {gap}.")
    sizes: Counter[float] = Counter()
    for printed in pages.values():
        for line in printed:
            sizes[line.size] += len(line.text)
    body_size = sizes.most_common(1)[0][0]
    lines = [line for n in pages for line in _paragraphs(pages[n], f"page {n}", body_size)]
    return Content(lines, notes)


def _chosen(pages: str, total: int, name: str) -> list[int]:
    chosen: set[int] = set()
    for part in ("1-" if pages.lower() in ("", "all") else pages).split(","):
        if not (match := _RANGE.fullmatch(part)):
            raise ToolError(f"Cannot read pages={pages[:40]!r}. Write them like 1-3,7.")
        first = int(match[1])
        last = int(match[3] or total) if match[2] else first
        if not 1 <= first <= min(last, total):
            raise ToolError(f"{name} has pages 1-{total}, so it has no page {part.strip()}.")
        chosen.update(range(first, min(last, total, first + MAX_PAGES) + 1))
        if len(chosen) > MAX_PAGES:
            raise ToolError(f"{name} has {total:,} pages. Choose up to {MAX_PAGES:,} with `pages`.")
    return sorted(chosen)


def _spans(numbers: Sequence[int]) -> str:
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0])]
    spans = [f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs]
    more = f" and {sum(map(len, runs[12:]))} more" if runs[12:] else ""
    return f"page{'s' * (len(numbers) > 1)} {', '.join(spans[:12])}{more}"


def _printed_lines(pdf: pdfium.PdfDocument, number: int) -> list[_Printed]:
    lines, offset = [], 0
    with closing(pdf[number - 1]) as page, closing(page.get_textpage()) as layer:
        for text in layer.get_text_range().split("\r\n"):
            if visible := text.translate(_SOFT_HYPHENS).rstrip():
                lines.append(_Printed(visible, *_measure(layer, offset)))
            offset += len(text.encode("utf-16-le")) // 2 + 2
    return lines


def _measure(layer: pdfium.PdfTextPage, offset: int) -> tuple[float, float]:
    """The baseline and the printed size of one character."""
    index = raw.FPDFText_GetCharIndexFromTextIndex(layer, offset)
    x, y, matrix = ctypes.c_double(), ctypes.c_double(), raw.FS_MATRIX()
    raw.FPDFText_GetCharOrigin(layer, index, x, y)
    raw.FPDFText_GetMatrix(layer, index, matrix)
    return y.value, round(
        raw.FPDFText_GetFontSize(layer, index) * math.hypot(matrix.c, matrix.d), 1
    )


def _paragraphs(printed: Sequence[_Printed], place: str, body_size: float) -> Iterator[Line]:
    """A gap wider than the page's line spacing ends a paragraph; larger type is a heading."""
    gaps = [abs(above.baseline - below.baseline) for above, below in pairwise(printed)]
    spacing = min((gap for gap in gaps if gap >= body_size), default=0)
    for line, gap in zip(printed, (0, *gaps), strict=False):
        if gap > min(spacing * 1.25, body_size * 2.5):
            yield Line("", place=place)
        is_heading = (
            line.size > body_size * _HEADING_SCALE
            and len(line.text) <= _HEADING_CHARS
            and any(map(str.isalpha, line.text))
        )
        yield Line(line.text, place=place, is_heading=is_heading)
