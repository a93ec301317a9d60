"""A PDF's pages: from the text layer, and by OCR where a page has none."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pypdfium2 as pdfium
from pypdfium2 import raw

from stilts.core.errors import ToolError
from stilts.knowledge.documents import layout, ocr, pages
from stilts.knowledge.documents.document import Content, Line, Method, Source
from stilts.knowledge.documents.layout import Fragment
from stilts.knowledge.documents.text_layer import TextLayer

if TYPE_CHECKING:
    from PIL.Image import Image

_PDFIUM = threading.Lock()
"""PDFium may be used by one thread at a time, even for different documents."""
_STAMP_CHARS = 80
"""A scan may have this much real text on it: a page number, or the scanner's name."""


class _Page(NamedTuple):
    fragments: list[Fragment]
    reads_across: bool
    may_be_a_scan: bool


class Pdf:
    def __init__(self, document: pdfium.PdfDocument) -> None:
        self._document = document
        self.count = len(document)

    def text(self, number: int) -> _Page:
        with _PDFIUM, closing(self._document[number - 1]) as page:
            with closing(page.get_textpage()) as stored:
                layer = TextLayer(stored)
            chars = sum(len(fragment.text) for fragment in layer.fragments)
            is_drawn = not chars and raw.FPDFPage_CountObjects(page) > 0
            is_stamped = 0 < chars <= _STAMP_CHARS and _is_mostly_picture(page)
        return _Page(layer.fragments, layer.reads_across, is_drawn or is_stamped)

    def render(self, number: int) -> "Image":
        with _PDFIUM, closing(self._document[number - 1]) as page:
            scale = ocr.LONGEST_SIDE / max(page.get_size())
            with closing(page.render(scale)) as bitmap:
                picture: Image = bitmap.to_pil().convert("RGB")
                return picture


@contextmanager
def open_pdf(path: Path) -> Iterator[Pdf]:
    try:
        with _PDFIUM:
            pdf = Pdf(document := pdfium.PdfDocument(path))
        try:
            yield pdf
        finally:
            with _PDFIUM:
                document.close()
    except pdfium.PdfiumError as error:
        name = path.name
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise ToolError(f"{name} is encrypted. Save a copy without a password.") from None
        raise ToolError(f"{name} is corrupt, or is not really PDF. Export it again.") from None


def read(source: Source) -> Content:
    name, obstacle = source.path.name, ocr.obstacle(source)
    if source.ocr and obstacle:
        raise ToolError(obstacle)
    with open_pdf(source.path) as pdf:
        numbers = pages.chosen(source.pages, pdf.count, name)
        stored = {} if source.ocr else {number: pdf.text(number) for number in numbers}
        pictures = [number for number in numbers if source.ocr or stored[number].may_be_a_scan]
        # Among typed pages, a picture with a few words on it is a cover or a figure.
        is_typed = len(pictures) * 2 < len(numbers)
        scans = [number for number in pictures if not (is_typed and stored[number].fragments)]
        found, left = ocr.recognise_pages(source, [] if obstacle else scans, pdf.render)
    seen = {number: fragments for number, fragments in found.items() if fragments}
    typed = {n: page for n, page in stored.items() if page.fragments and n not in seen}
    notes = [*pages.extent_notes(numbers, pdf.count), *left]
    if scans and obstacle:
        notes.append(f"Not read: there is no text layer on {pages.spans(scans)}. {obstacle}")
    if bare := [number for number in found if number not in seen and number not in typed]:
        notes.append(f"OCR found no text on {pages.spans(bare)}.")
    if figures := sorted({*pictures} - {*scans}):
        notes.append(f"The picture on {pages.spans(figures)} was not read; name it in `pages`.")
    if seen and typed:
        notes.append(f"OCR read {pages.spans(list(seen))}.")
    used: dict[Method, object] = {"text layer": typed, "OCR": seen}
    methods = [method for method, read in used.items() if read]
    return Content(list(_lines(typed, seen)), notes, methods=methods)


def _lines(typed: dict[int, _Page], seen: dict[int, list[Fragment]]) -> Iterator[Line]:
    body = layout.body_size(chain.from_iterable(page.fragments for page in typed.values()))
    for number in sorted([*typed, *seen]):
        if page := typed.get(number):
            lines = (layout.arrange if page.reads_across else layout.paragraphs)(
                page.fragments, body
            )
        else:
            lines = layout.arrange(seen[number])
        place = f"page {number}"
        yield from (Line(line.text, 0, place, line.is_heading) for line in lines)


def _is_mostly_picture(page: pdfium.PdfPage) -> bool:
    width, height = page.get_size()
    bounds = (image.get_bounds() for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
    return bool(area * 2 > width * height)
