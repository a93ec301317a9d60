"""Recognising the text in a picture of a page."""

import cmath
import hashlib
import json
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

from stilts.core.errors import ToolError
from stilts.core.events import Progress
from stilts.knowledge.documents.document import Source
from stilts.knowledge.documents.fragments import Fragment
from stilts.knowledge.documents.pages import spans
from stilts.runtime.extras import install_command

if TYPE_CHECKING:
    from PIL.Image import Image

LONGEST_SIDE = 2_000
"""In pixels. RapidOCR would shrink a larger picture to this."""

_TYPE_SIZE = 0.8
"""Of the height of a line's box."""
_LEGIBLE, _SURE = 0.5, 0.93
_EDGE_CONTRAST = 40
_MOST_SKEW = 5
"""In degrees."""
_ENGINE = threading.Lock()


class _Line(NamedTuple):
    text: str
    score: float
    corners: list[complex]
    """Clockwise from the top left."""

    @property
    def is_upright(self) -> bool:
        top_left, top_right, _, bottom_left = self.corners
        return len(self.text) < 3 or abs(top_right - top_left) > abs(top_left - bottom_left)

    def fragment(self, turn: complex) -> Fragment:
        top_left, top_right, _, bottom_left = (corner * turn for corner in self.corners)
        size = abs(top_left - bottom_left) * _TYPE_SIZE
        # A box has a margin, which would close the gap between two columns.
        left, right = top_left.real + size / 4, top_right.real - size / 4
        return Fragment(self.text, left, right, (top_right + bottom_left).imag / 2, size)


@cache
def is_installed() -> bool:
    return all(map(find_spec, ("rapidocr", "onnxruntime")))


def obstacle(source: Source) -> str:
    """Why OCR cannot be used, if it cannot."""
    if source.ocr is False:
        return source.without_ocr
    return "" if is_installed() else f"OCR needs the ocr extra. Run: {install_command('ocr')}"


def recognise_pages(
    source: Source, numbers: Sequence[int], picture: Callable[[int], "Image"]
) -> tuple[dict[int, list[Fragment]], list[str]]:
    """The text on as many of the pages as the limit allows, and a note on any that are left."""
    found = {}
    taken, left = numbers[: source.max_ocr_pages], numbers[source.max_ocr_pages :]
    for done, number in enumerate(taken):
        source.report(Progress(content=f"OCR of {source.path.name}", done=done, total=len(taken)))
        found[number] = [
            fragment._replace(y=fragment.y - top)
            for top, part in _parts(picture(number))
            for fragment in _recognise(source, part)
        ]
    limit = f"OCR stops after {len(taken)} pages (documents.max_ocr_pages)"
    return found, [f"Not read: {spans(left)}. {limit}; go on with `pages`."] if left else []


def _parts(image: "Image") -> Iterator[tuple[int, "Image"]]:
    """A tall picture in parts, cut between lines of text. Each comes with its top."""
    import numpy as np

    top, least = 0, LONGEST_SIDE * 3 // 4
    while image.height - top > LONGEST_SIDE:
        end = image.crop((0, top + least, image.width, top + LONGEST_SIDE)).convert("L")
        edges = abs(np.diff(np.asarray(end, np.int16), axis=1)).sum(axis=1)
        bottom = top + least + int(np.convolve(edges, np.ones(9), "valid").argmin()) + 4
        yield top, image.crop((0, top, image.width, bottom))
        top = bottom
    yield top, image.crop((0, top, image.width, image.height))


def _recognise(source: Source, image: "Image") -> list[Fragment]:
    darkest, lightest = image.convert("L").getextrema()
    if darkest == lightest:
        return []
    # By the page, so that an interrupted scan, or another range of it, starts where this one got.
    key = f"ocr {image.size} {hashlib.sha256(image.tobytes()).hexdigest()}"
    return [Fragment(*row) for row in json.loads(source.memo(key, lambda: json.dumps(_run(image))))]


def _run(image: "Image") -> list[Fragment]:
    """A page may have been scanned on its side or upside down."""
    found = _lines(image)
    if sum(len(line.text) * (1 if line.is_upright else -1) for line in found) < 0:
        found = _lines(image := image.rotate(90, expand=True))
    if found and _confidence(found) < _SURE:
        turned = _lines(other := image.rotate(180))
        if turned and _confidence(turned) > _confidence(found):
            found, image = turned, other
    found = [line for line in found if line.score >= _LEGIBLE]
    # A shape on an empty page is taken for a symbol.
    if not any(character.isalnum() for line in found for character in line.text):
        return []
    turn = cmath.rect(1, -_skew(image))  # Rows are told by their height on the page.
    return [line.fragment(turn) for line in found]


def _lines(image: "Image") -> list[_Line]:
    with _ENGINE:
        found = _engine()(image)
    if not getattr(found, "txts", None):
        return []
    return [
        _Line(text.strip(), score, [complex(x, -y) for x, y in box])
        for text, score, box in zip(found.txts, found.scores, found.boxes.tolist(), strict=True)
        if text.strip()
    ]


def _confidence(lines: Sequence[_Line]) -> float:
    return fmean([line.score for line in lines], [len(line.text) for line in lines])


def _skew(image: "Image") -> float:
    """The angle at which the edges of the letters line up best. OCR's own boxes are too rough."""
    import numpy as np

    shades = np.asarray(image.convert("L"), np.int16)[:, ::3]
    y, x = np.nonzero(abs(np.diff(shades, axis=0)) > _EDGE_CONTRAST)

    def sharpness(angle: float) -> float:
        heights = np.rint(y + 3 * x * np.tan(angle) + image.width).astype(int)
        return float(np.square(np.bincount(heights)).sum())

    angles = np.radians(np.linspace(-_MOST_SKEW, _MOST_SKEW, 20 * _MOST_SKEW + 1)).tolist()
    return float(max(sorted(angles, key=abs), key=sharpness))


@cache
def _engine() -> Any:
    try:
        from rapidocr import RapidOCR
    except ImportError as error:
        raise ToolError(f"OCR cannot start: {error}") from None
    # Left to itself it would turn single lines over, and leave them in the wrong order.
    settings = {"log_level": "critical", "use_cls": False, "text_score": 0.0}
    return RapidOCR(params={f"Global.{name}": value for name, value in settings.items()})
