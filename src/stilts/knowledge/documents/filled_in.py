"""What was typed onto a PDF page, in its form fields and text boxes. The text layer lacks it."""

import ctypes
from collections.abc import Callable, Iterator

import pypdfium2 as pdfium
from pypdfium2 import raw

from stilts.knowledge.documents.fragments import Fragment

_SIZE = 10
_MOST_ANNOTATIONS = 2_000
_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_TICKED = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)


def with_entries(
    printed: list[Fragment], page: pdfium.PdfPage, turn: pdfium.PdfMatrix
) -> list[Fragment]:
    """Each entry follows the printed text that is nearest, which is taken for its label."""
    placed = [(float(n), fragment) for n, fragment in enumerate(printed)]
    for entry in _entries(page, turn):
        nearest = min(range(len(printed)), key=lambda n: _distance(printed[n], entry), default=0)
        if printed and abs(printed[nearest].y - entry.y) < _SIZE:
            entry = entry._replace(y=printed[nearest].y, size=printed[nearest].size)
        placed.append((nearest + 0.5, entry))
    return [fragment for _, fragment in sorted(placed, key=lambda pair: pair[0])]


def _distance(label: Fragment, entry: Fragment) -> float:
    """A label is more often beside its field than above it."""
    across = max(label.left - entry.right, entry.left - label.right, 0)
    return across + abs(label.y - entry.y) * _SIZE


def _entries(page: pdfium.PdfPage, turn: pdfium.PdfMatrix) -> Iterator[Fragment]:
    box = raw.FS_RECTF()
    for number in range(min(raw.FPDFPage_GetAnnotCount(page), _MOST_ANNOTATIONS)):
        annotation = raw.FPDFPage_GetAnnot(page, number)
        text = " ".join(_entered(annotation, page.formenv).split())
        if text and raw.FPDFAnnot_GetRect(annotation, box):
            left, bottom, right, top = turn.on_rect(box.left, box.bottom, box.right, box.top)
            right = min(right, left + len(text) * _SIZE / 2)
            yield Fragment(text, left, right, max(bottom, top - _SIZE * 1.3), _SIZE)
        raw.FPDFPage_CloseAnnot(annotation)


def _entered(annotation: object, form: object) -> str:
    kind = raw.FPDFAnnot_GetSubtype(annotation)
    if raw.FPDFAnnot_GetFlags(annotation) & _UNSEEN:
        return ""
    if kind == raw.FPDF_ANNOT_FREETEXT:
        return _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
    if kind != raw.FPDF_ANNOT_WIDGET:
        return ""
    if not form:
        return _string(raw.FPDFAnnot_GetStringValue, annotation, b"V")
    if raw.FPDFAnnot_GetFormFieldType(form, annotation) in _TICKED:
        return "[x]" if raw.FPDFAnnot_IsChecked(form, annotation) else "[ ]"
    return _string(raw.FPDFAnnot_GetFormFieldValue, form, annotation)


def _string(getter: Callable[..., int], *arguments: object) -> str:
    size = getter(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    getter(*arguments, buffer, size)
    return bytes(buffer)[:-2].decode("utf-16-le", "replace")
