"""A PDF's pages: from the text layer, and by OCR where a page has none."""

import pickle
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from stilts.core.errors import ToolError
from stilts.core.events import Progress
from stilts.knowledge.documents import layout, ocr, pages
from stilts.knowledge.documents.document import Content, Line, Method, Source
from stilts.knowledge.documents.files import CostlyError
from stilts.knowledge.documents.fragments import Fragment, StoredPage

if TYPE_CHECKING:
    from PIL.Image import Image

_MAX_MEMORY = 1_000_000_000
_MAX_SECONDS = 15
_MAX_CHARS = 50_000_000
_PAGES_A_REPORT = 50


class Pdf:
    """A file that `pdf_worker` holds open. A reply that is a string is the cause of a refusal."""

    def __init__(self, name: str, worker: subprocess.Popen[bytes]) -> None:
        self._name, self._worker = name, worker
        self.count: int = self._ask()

    def text(self, number: int) -> StoredPage:
        return cast(StoredPage, self._ask(number))

    def render(self, number: int) -> "Image":
        return cast("Image", self._ask(number, ocr.LONGEST_SIDE))

    def _ask(self, number: int = 0, side: int = 0) -> Any:
        name, worker = self._name, self._worker
        assert worker.stdin and worker.stdout
        try:
            if number:
                worker.stdin.write(f"{number} {side}\n".encode())
                worker.stdin.flush()
            reply = pickle.load(worker.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            reply = "stopped"
        if not isinstance(reply, str):
            return reply
        where = f" at page {number}" * bool(number)
        advice = "Leave that page out, or export it again." if number else "Export it again."
        if reply == "encrypted":
            raise ToolError(f"{name} is encrypted. Save a copy without a password.")
        if reply == "costly":
            raise CostlyError(
                f"{name} is too complex, or a compression bomb: reading it took over "
                f"{_MAX_MEMORY // 10**6:,} MB or {_MAX_SECONDS} s{where}. {advice}"
            )
        cause = "is not really PDF" if reply == "corrupt" else "there is too little memory for it"
        raise ToolError(f"{name} is corrupt{where}, or {cause}. {advice}")


@contextmanager
def open_pdf(path: Path) -> Iterator[Pdf]:
    # -P keeps the workspace's files off the import path.
    command = [sys.executable, "-P", "-m", f"{__package__}.pdf_worker"]
    try:
        worker = subprocess.Popen(
            [*command, str(path), str(_MAX_MEMORY), str(_MAX_SECONDS)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # An interrupt is for us.
        )
    except OSError as error:
        raise ToolError(f"Cannot start the reader of {path.name}: {error.strerror}.") from None
    try:
        yield Pdf(path.name, worker)
    finally:
        worker.kill()
        with suppress(OSError):
            worker.communicate()


def read(source: Source) -> Content:
    name, obstacle = source.path.name, ocr.obstacle(source)
    if source.ocr and obstacle:
        raise ToolError(obstacle)
    with open_pdf(source.path) as pdf:
        numbers = pages.chosen(source.pages, pdf.count, name)
        stored = {} if source.ocr else dict(_stored(pdf, numbers, source))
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


def _stored(pdf: Pdf, numbers: Sequence[int], source: Source) -> Iterator[tuple[int, StoredPage]]:
    name, chars = source.path.name, 0
    for done, number in enumerate(numbers):
        if done and not done % _PAGES_A_REPORT:
            source.report(Progress(content=f"Reading {name}", done=done, total=len(numbers)))
        page = pdf.text(number)
        # Every page may draw the same text, so the size of the file is no bound.
        chars += sum(len(fragment.text) for fragment in page.fragments)
        if chars > _MAX_CHARS:
            raise CostlyError(
                f"{name} is too large: it has over {_MAX_CHARS:,} characters by page {number}. "
                "Choose fewer with `pages`."
            )
        yield number, page


def _lines(typed: dict[int, StoredPage], seen: dict[int, list[Fragment]]) -> Iterator[Line]:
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
