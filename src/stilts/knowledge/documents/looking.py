"""Having a vision model read a picture, or the pages of a PDF."""

import asyncio
import io
from collections.abc import Awaitable, Callable
from pathlib import Path

from stilts.core.errors import ToolError
from stilts.knowledge.documents import pages
from stilts.knowledge.documents.blocks import cut
from stilts.knowledge.documents.document import Content, Document, Line
from stilts.knowledge.documents.files import checked_version
from stilts.knowledge.documents.image import open_pictures
from stilts.knowledge.documents.pdf import open_pdf
from stilts.knowledge.documents.reading import format_of, refuse_other_office_formats

MOST_PAGES = 8

_DESCRIBE = "Describe this image, and write out any text in it."

Look = Callable[[bytes, str], Awaitable[str]]


async def look_at(path: Path, name: str, chosen: str, question: str, look: Look) -> Document:
    pictures, notes = await asyncio.to_thread(as_pictures, path, name, chosen)
    lines = [
        Line(text.rstrip(), place=place)
        for place, picture in pictures.items()
        for text in (await look(picture, question or _DESCRIBE)).split("\n")
    ]
    blocks = tuple(cut(Content(lines, has_markup=False)))
    return Document(path=name, blocks=blocks, methods=("vision model",), notes=tuple(notes))


def as_pictures(path: Path, name: str, chosen: str) -> tuple[dict[str, bytes], list[str]]:
    """Each chosen page as a PNG under its place, and notes on the pages that are left out."""
    refuse_other_office_formats(path)
    checked_version(path)
    if (kind := format_of(path.name)) not in ("pdf", "image"):
        raise ToolError(f"`vision` is for pictures and PDF. Leave it out to read {name}.")
    pictures = {}
    with open_pdf(path) if kind == "pdf" else open_pictures(path) as file:
        numbers = pages.chosen(chosen.strip(), file.count, name)
        for number in numbers[:MOST_PAGES]:
            file.render(number).save(png := io.BytesIO(), "PNG", compress_level=1)
            is_paged = kind == "pdf" or file.count > 1
            pictures[f"page {number}" if is_paged else "image"] = png.getvalue()
    notes = pages.extent_notes(numbers[:MOST_PAGES], file.count)
    if numbers[MOST_PAGES:]:
        notes.append(f"A model looks at {MOST_PAGES} pages in one call; go on with `pages`.")
    return pictures, notes
