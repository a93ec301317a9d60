"""The pieces of text that a PDF page stores, and where each is printed."""

import ctypes
import math
import re
from collections.abc import Iterator

import pypdfium2 as pdfium
from pypdfium2 import raw

from stilts.knowledge.documents.layout import GUTTER, LEADER, SOFT_HYPHEN, Fragment

_LINE = re.compile(r"[^\s\x02\ufffe](?:[^\r\n\x02\ufffe]*[^\s\x02\ufffe])?([\x02\ufffe])?")
"""PDFium marks a hyphen at the end of a line with one of these, and gives no line break there."""
_DOTS = re.compile(r" ?\.(?: ?\.){4,} ?")
_CONTROL = re.compile(r"[\0\1\3-\t\v\f\x0e-\x1f]")
_SPACES = re.compile(r" +")
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_SOLID = 0.5
"""A line of letters with no wide gap is at most this wide for each, in the size of its type."""


class TextLayer:
    def __init__(self, page: pdfium.PdfTextPage) -> None:
        self._page = page.raw
        self._text = _CONTROL.sub(" ", page.get_text_range())
        self._has_astral = _ASTRAL.search(self._text) is not None
        self._turned = 0
        self._x, self._y = ctypes.c_double(), ctypes.c_double()
        self._box, self._matrix = raw.FS_RECTF(), raw.FS_MATRIX()
        self.fragments = [piece for line in _LINE.finditer(self._text) for piece in self._cut(line)]
        if ". . . . ." in self._text or "....." in self._text:
            self.fragments = [f._replace(text=_DOTS.sub(LEADER, f.text)) for f in self.fragments]

    @property
    def reads_across(self) -> bool:
        """Whether its lines run from left to right, as `layout` takes them to."""
        return self._turned * 2 <= len(self.fragments) and not _RIGHT_TO_LEFT.search(self._text)

    def _cut(self, line: re.Match[str]) -> Iterator[Fragment]:
        """PDFium joins all that is stored on one line, across columns and cells."""
        page, matrix = self._page, self._matrix
        start, end = line.start(), line.end() - bool(line[1])
        first, last = self._index(start), self._index(end - 1)
        raw.FPDFText_GetCharOrigin(page, first, self._x, self._y)
        raw.FPDFText_GetMatrix(page, first, matrix)
        size = round(raw.FPDFText_GetFontSize(page, first) * math.hypot(matrix.c, matrix.d), 1)
        left, y, right = self._x.value, self._y.value, self._edges(last)[1]
        if is_turned := abs(matrix.b) >= matrix.a:
            self._turned += 1
            y = left if matrix.b else y
        # Looking at every space would take several times as long as the parsing.
        is_solid = 0 < right - left <= (end - start) * size * _SOLID
        if not is_turned and not (is_solid and self._runs(first, last) == 1):
            for space in _SPACES.finditer(self._text, start, end):
                before = self._edges(self._index(space.start() - 1))[1]
                after = self._edges(self._index(space.end()))[0]
                ends_sentence = self._text[space.start() - 1] in ".:?!"
                if abs(after - before) >= size * GUTTER * (1.25 if ends_sentence else 1):
                    yield Fragment(self._text[start : space.start()], left, before, y, size)
                    start, left = space.end(), after
        yield Fragment(self._text[start:end] + SOFT_HYPHEN * bool(line[1]), left, right, y, size)

    def _runs(self, first: int, last: int) -> int:
        return int(raw.FPDFText_CountRects(self._page, first, last - first + 1))

    def _edges(self, index: int) -> tuple[float, float]:
        raw.FPDFText_GetLooseCharBox(self._page, index, self._box)
        return self._box.left, self._box.right

    def _index(self, offset: int) -> int:
        if self._has_astral:  # PDFium counts in UTF-16.
            offset += len(_ASTRAL.findall(self._text, 0, offset))
        return int(raw.FPDFText_GetCharIndexFromTextIndex(self._page, offset))
