"""The slides of a PowerPoint file: their text, tables, chart figures and speaker's notes."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import Any

from pptx.package import Package
from pptx.shapes.group import GroupShape

from stilts.knowledge.documents import pages
from stilts.knowledge.documents.document import Content, Line, Source, table_lines
from stilts.knowledge.documents.files import MAX_UNPACKED, check_archive, parse_xml, parsing
from stilts.knowledge.documents.notation import Element, local_name, office_equation, raised, struck

_DIAGRAM_DATA = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}dm"

Shape = Any


def read(source: Source) -> Content:
    with parsing(source.path):
        check_archive(source.path, MAX_UNPACKED)
        # python-pptx's own opener turns away a slide show or a template.
        package: Any = Package.open(str(source.path))
        slides = list(package.main_document_part.presentation.slides)
        numbers = pages.chosen(source.pages, len(slides), source.path.name, "slide")
        texts = {number: list(_slide(slides[number - 1])) for number in numbers}
    lines = [line._replace(place=f"slide {n}") for n in numbers for line in texts[n]]
    notes = pages.extent_notes(numbers, len(slides), "slide")
    if bare := [n for n in numbers if not any(line.text for line in texts[n])]:
        notes.append(f"There is no text on {pages.spans(bare, 'slide')}. Pictures are not read.")
    return Content(lines, notes, has_markup=False)


def _slide(slide: Any) -> Iterator[Line]:
    # python-pptx passes over a shape that comes in two versions, as one with an equation does.
    for versions in slide.element.findall(".//{*}AlternateContent"):
        for shape in versions.findall("{*}Choice/*"):
            if local_name(shape) in ("sp", "grpSp", "graphicFrame"):
                versions.addprevious(shape)
    title = slide.shapes.title
    if title is not None and (words := _text(title.element).split()):
        yield Line(" ".join(words), is_heading=True)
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
            yield from _paragraph(_text(shape.element))
        elif getattr(shape, "has_table", False):
            yield from table_lines(_rows(shape.element))
        elif getattr(shape, "has_chart", False):
            yield from _chart(shape.chart)
        elif (smart_art := shape.element.find(".//{*}relIds")) is not None:
            points = parse_xml(shape.part.related_part(smart_art.get(_DIAGRAM_DATA)).blob)
            yield from _paragraph("\n".join(filter(None, _text(points).split("\n"))))


def _rows(table: Element) -> list[list[str]]:
    """A cell that is merged downwards is given in each of its rows."""
    rows: list[list[str]] = []
    for row in table.iter("{*}tr"):
        above, cells = dict(enumerate(rows[-1] if rows else ())), enumerate(row.findall("{*}tc"))
        rows.append([above.get(n, "") if cell.vMerge else _text(cell) for n, cell in cells])
    return rows


def _text(element: Element) -> str:
    paragraphs = ("".join(map(_run, paragraph)) for paragraph in element.iter("{*}p"))
    return "\n".join(paragraphs).replace("~~~~", "")


def _run(run: Element) -> str:
    if (name := local_name(run)) not in ("r", "fld"):
        return "\n" if name == "br" else office_equation(run)
    text, look = run.findtext("{*}t") or "", run.find("{*}rPr")
    look = {} if look is None else look.attrib
    text = raised(text) if float(look.get("baseline", "0").rstrip("%")) > 0 else text
    return text if look.get("strike", "noStrike") == "noStrike" else struck(text)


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
