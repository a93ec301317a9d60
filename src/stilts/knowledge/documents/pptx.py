"""The slides of a PowerPoint file: their text, tables, chart figures and speaker's notes."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import Any

import pptx
from pptx.shapes.group import GroupShape

from stilts.knowledge.documents import pages
from stilts.knowledge.documents.document import Content, Line, Source, table_lines
from stilts.knowledge.documents.files import check_archive, parsing

_MAX_UNPACKED = 50_000_000

Shape = Any


def read(source: Source) -> Content:
    with parsing(source.path):
        check_archive(source.path, _MAX_UNPACKED)
        slides = list(pptx.Presentation(str(source.path)).slides)
        numbers = pages.chosen(source.pages, len(slides), source.path.name, "slide")
        texts = {number: list(_slide(slides[number - 1])) for number in numbers}
    lines = [line._replace(place=f"slide {n}") for n in numbers for line in texts[n]]
    notes = pages.extent_notes(numbers, len(slides), "slide")
    if bare := [n for n in numbers if not any(line.text for line in texts[n])]:
        notes.append(f"There is no text on {pages.spans(bare, 'slide')}. Pictures are not read.")
    return Content(lines, notes, has_markup=False)


def _slide(slide: Any) -> Iterator[Line]:
    title = slide.shapes.title
    if title is not None and title.has_text_frame and title.text.strip():
        yield Line(" ".join(title.text.split()), is_heading=True)
    yield from _shapes(shape for shape in slide.shapes if shape != title)
    spoken = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
    if spoken is not None and spoken.text.strip():
        yield from _paragraph(f"Notes: {spoken.text}")


def _shapes(shapes: Iterable[Shape]) -> Iterator[Line]:
    """From the top down. The file has them in the order in which they overlap."""
    for shape in sorted(shapes, key=lambda shape: (shape.top or 0, shape.left or 0)):
        if isinstance(shape, GroupShape):
            yield from _shapes(shape.shapes)
        elif shape.has_text_frame:
            yield from _paragraph(shape.text_frame.text)
        elif getattr(shape, "has_table", False):
            yield from table_lines([[cell.text for cell in row.cells] for row in shape.table.rows])
        elif getattr(shape, "has_chart", False):
            yield from _chart(shape.chart)


def _chart(chart: Any) -> Iterator[Line]:
    if chart.has_title and chart.chart_title.has_text_frame:
        yield from _paragraph(chart.chart_title.text_frame.text)
    try:
        plots = [(list(plot.categories), list(plot.series)) for plot in chart.plots]
    except (ValueError, NotImplementedError):
        return  # python-pptx knows only the common kinds of chart.
    for categories, series in plots:
        rows = zip_longest(categories, *(each.values for each in series))
        yield from table_lines(
            [["", *(each.name for each in series)], *([*map(_figure, row)] for row in rows)]
        )


def _figure(value: str | float | None) -> str:
    return f"{value:.15g}" if isinstance(value, float) else "" if value is None else str(value)


def _paragraph(text: str) -> list[Line]:
    return [Line(line.rstrip()) for line in ("", *text.splitlines())]
