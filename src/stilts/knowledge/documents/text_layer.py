"""The pieces of text that a PDF page stores, and where each is printed."""

import ctypes
import math
import re
from collections import Counter
from collections.abc import Iterator

import pypdfium2 as pdfium
from pypdfium2 import raw

from stilts.knowledge.documents.fragments import GUTTER, LEADER, SOFT_HYPHEN, Fragment
from stilts.knowledge.documents.notation import raised

_LINE = re.compile(r"[^\s\x02\ufffe](?:[^\r\n\x02\ufffe]*[^\s\x02\ufffe])?([\x02\ufffe])?")
"""PDFium marks a hyphen at the end of a line with one of these, and gives no line break there."""
_DOTS = re.compile(r" ?\.(?: ?\.){4,} ?")
_CONTROL = re.compile(r"[\0\1\3-\t\v\f\x0e-\x1f]")
_SPACES = re.compile(r" +")
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_FIGURES = re.compile(r"\S[-\u2212\d,]*\d")
"""With the character before them."""
_RAISED = 0.2
_SOLID = 0.5
"""A line of letters with no wide gap is at most this wide for each, in the size of its type."""


class TextLayer:
    def __init__(self, page: pdfium.PdfTextPage) -> None:
        self._page = page.raw
        self._text = _CONTROL.sub(" ", page.get_text_range())
        self._has_astral = _ASTRAL.search(self._text) is not None
        self._angles: Counter[int] = Counter()
        self._x, self._y = ctypes.c_double(), ctypes.c_double()
        self._box, self._matrix = raw.FS_RECTF(), raw.FS_MATRIX()
        self.fragments = [piece for line in _LINE.finditer(self._text) for piece in self._cut(line)]
        if ". . . . ." in self._text or "....." in self._text:
            self.fragments = [f._replace(text=_DOTS.sub(LEADER, f.text)) for f in self.fragments]

    @property
    def angle(self) -> int:
        """The way that most of the text runs, in degrees anticlockwise: 0, 90, 180 or 270."""
        return max(self._angles, key=self._angles.__getitem__, default=0)

    @property
    def reads_across(self) -> bool:
        return not self.angle and not _RIGHT_TO_LEFT.search(self._text)

    def _cut(self, line: re.Match[str]) -> Iterator[Fragment]:
        """PDFium joins all that is stored on one line, across columns and cells."""
        page, matrix = self._page, self._matrix
        start, end = line.start(), line.end() - bool(line[1])
        first, last = self._index(start), self._index(end - 1)
        raw.FPDFText_GetCharOrigin(page, first, self._x, self._y)
        raw.FPDFText_GetMatrix(page, first, matrix)
        size = round(raw.FPDFText_GetFontSize(page, first) * math.hypot(matrix.c, matrix.d), 1)
        left, y, right = self._x.value, self._y.value, self._edges(last)[1]
        angle = round(math.atan2(matrix.b, matrix.a) / math.pi * 2) % 4 * 90
        self._angles[angle] += end - start
        y = left if angle % 180 else y
        text, opening = self._text[start:end], start
        # Looking at every space would take several times as long as the parsing.
        is_solid = 0 < right - left <= (end - start) * size * _SOLID
        if not angle and not (is_solid and self._runs(first, last) == 1):
            text = _FIGURES.sub(lambda figures: self._as_printed(figures, opening, size), text)
            for space in _SPACES.finditer(self._text, start, end):
                before = self._edges(self._index(space.start() - 1))[1]
                after = self._edges(self._index(space.end()))[0]
                ends_sentence = self._text[space.start() - 1] in ".:?!"
                if abs(after - before) >= size * GUTTER * (1.25 if ends_sentence else 1):
                    piece = text[start - opening : space.start() - opening]
                    yield Fragment(piece, left, before, y, size)
                    start, left = space.end(), after
        yield Fragment(text[start - opening :] + SOFT_HYPHEN * bool(line[1]), left, right, y, size)

    def _as_printed(self, figures: re.Match[str], offset: int, size: float) -> str:
        """With those at its end raised, if they are an exponent or the mark of a footnote."""
        text, start = figures[0], offset + figures.start()
        level = self._baseline(start) + size * _RAISED
        if self._baseline(start + len(text) - 1) <= level:
            return text
        cut = next(n for n in range(len(text)) if self._baseline(start + n) > level)
        return text[:cut] + raised(text[cut:])

    def _baseline(self, offset: int) -> float:
        raw.FPDFText_GetCharOrigin(self._page, self._index(offset), self._x, self._y)
        return self._y.value

    def _runs(self, first: int, last: int) -> int:
        return int(raw.FPDFText_CountRects(self._page, first, last - first + 1))

    def _edges(self, index: int) -> tuple[float, float]:
        raw.FPDFText_GetLooseCharBox(self._page, index, self._box)
        return self._box.left, self._box.right

    def _index(self, offset: int) -> int:
        if self._has_astral:  # PDFium counts in UTF-16.
            offset += len(_ASTRAL.findall(self._text, 0, offset))
        return int(raw.FPDFText_GetCharIndexFromTextIndex(self._page, offset))
