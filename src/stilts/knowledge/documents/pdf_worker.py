"""The child process that holds a PDF open, and ends itself if the file costs too much.

A few kilobytes of PDF can inflate to gigabytes, and PDFium can be neither limited nor interrupted.
"""

import os
import pickle
import sys
import threading
import time
from contextlib import closing, suppress
from typing import NoReturn

import psutil
import pypdfium2 as pdfium
from pypdfium2 import raw

from stilts.knowledge.documents.filled_in import with_entries
from stilts.knowledge.documents.fragments import StoredPage
from stilts.knowledge.documents.text_layer import TextLayer

_SECONDS_A_PAGE = 0.25
_POLL_SECONDS = 0.02
_STAMP_CHARS = 80
"""A scan may have this much real text on it: a page number, or the scanner's name."""


class _Budget:
    """Memory, and processor time that each page tops up a little, so that dear pages add up."""

    def __init__(self, max_bytes: int, seconds: float) -> None:
        self._max_bytes, self._seconds = max_bytes, seconds
        self._deadline = time.process_time() + seconds
        threading.Thread(target=self._watch, daemon=True).start()

    def allow(self, seconds: float) -> None:
        self._deadline = min(self._deadline + seconds, time.process_time() + self._seconds)

    def _watch(self) -> None:
        process = psutil.Process()
        while time.process_time() < self._deadline and process.memory_info().rss < self._max_bytes:
            time.sleep(_POLL_SECONDS)
        _refuse("costly")


def _text(page: pdfium.PdfPage) -> StoredPage:
    # PDFium orders the text as it lies on the screen, so that must be upright.
    rotation, turn = page.get_rotation(), pdfium.PdfMatrix()
    page.set_rotation(0)
    layer = _layer(page)
    chars = sum(len(fragment.text) for fragment in layer.fragments)
    is_drawn = not chars and raw.FPDFPage_CountObjects(page) > 0
    is_stamped = 0 < chars <= _STAMP_CHARS and _is_mostly_picture(page)
    if layer.angle:
        turn = turn.rotate(layer.angle)
        for drawn in page.get_objects(max_depth=1):
            drawn.transform(turn)
        layer = _layer(page)
    page.set_rotation(rotation)
    fragments = with_entries(layer.fragments, page, turn)
    return StoredPage(fragments, layer.reads_across, is_drawn or is_stamped)


def _layer(page: pdfium.PdfPage) -> TextLayer:
    with closing(page.get_textpage()) as stored:
        return TextLayer(stored)


def _is_mostly_picture(page: pdfium.PdfPage) -> bool:
    width, height = page.get_size()
    bounds = (image.get_bounds() for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
    return bool(area * 2 > width * height)


def _render(page: pdfium.PdfPage, side: int) -> object:
    # The size is rounded up, and one pixel too many would have OCR cut the page in two.
    with closing(page.render((side - 0.5) / max(page.get_size()))) as bitmap:
        return bitmap.to_pil().convert("RGB")


def _reply(value: object) -> None:
    sys.stdout.buffer.write(pickle.dumps(value))
    sys.stdout.buffer.flush()


def _refuse(cause: str) -> NoReturn:
    with suppress(OSError):
        _reply(cause)
    os._exit(1)


def _serve(path: str, max_bytes: int, seconds: float) -> None:
    """Gives the number of pages, and then the text or the picture of each that is asked for.

    Its input closes when the parent ends, however that comes about, and then so does it.
    """
    budget = _Budget(max_bytes, seconds)
    document = pdfium.PdfDocument(path)
    document.init_forms()
    _reply(len(document))
    for request in sys.stdin.buffer:
        number, side = map(int, request.split())
        budget.allow(seconds if side else _SECONDS_A_PAGE)
        with closing(document[number - 1]) as page:
            _reply(_render(page, side) if side else _text(page))


if __name__ == "__main__":
    try:
        _serve(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]))
    except pdfium.PdfiumError as error:
        is_locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        _refuse("encrypted" if is_locked else "corrupt")
