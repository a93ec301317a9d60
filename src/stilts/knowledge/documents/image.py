"""Pictures: a photograph of a page, a screenshot, or the pages of a TIFF scan."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

from PIL import Image, ImageOps

from stilts.core.errors import ToolError
from stilts.knowledge.documents import layout, ocr, pages
from stilts.knowledge.documents.document import Content, Source
from stilts.knowledge.documents.files import parsing

MAX_PIXELS = 80_000_000

_FORMATS = ("PNG", "JPEG", "WEBP", "AVIF", "GIF", "BMP", "TIFF")
_DARK = 128
_STRIP = 2.5
"""A receipt or a scrolled screenshot is this many times as tall as it is wide."""
_LONGEST_STRIP = 30_000


class Pictures:
    def __init__(self, path: Path, image: Image.Image) -> None:
        self._path = path
        self._image = image
        self.count: int = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1

    def render(self, number: int) -> Image.Image:
        """Upright, opaque, and no larger than OCR takes."""
        with parsing(self._path):
            self._image.seek(number - 1)
            if self._image.width * self._image.height > MAX_PIXELS:
                raise _too_large(self._path)
            picture = ImageOps.exif_transpose(self._image)
            picture = _in_eight_bits(picture) if picture.mode[0] in "IF" else picture
            picture = _opaque(picture) if picture.has_transparency_data else picture.convert("RGB")
        is_a_strip = picture.height > picture.width * _STRIP
        picture.thumbnail((ocr.LONGEST_SIDE, _LONGEST_STRIP if is_a_strip else ocr.LONGEST_SIDE))
        return picture


@contextmanager
def open_pictures(path: Path) -> Iterator[Pictures]:
    with parsing(path), warnings.catch_warnings(action="ignore"):
        try:
            image = Image.open(path, formats=_FORMATS)
        except Image.DecompressionBombError:
            raise _too_large(path) from None
        pictures = Pictures(path, image)
    with image:
        yield pictures


def read(source: Source) -> Content:
    name = source.path.name
    with open_pictures(source.path) as pictures:
        numbers = pages.chosen(source.pages, pictures.count, name)
        if why := ocr.obstacle(source):
            raise ToolError(f"{name} is a picture, so it has no text layer. {why}")
        found, left = ocr.recognise_pages(source, numbers, pictures.render)
    if not any(found.values()):
        raise ToolError(
            f"OCR found no text in {name}. To have a model look at it, use vision=true."
        )
    lines = [
        line._replace(place=f"page {number}" if pictures.count > 1 else "image")
        for number, fragments in found.items()
        for line in layout.arrange(fragments)
    ]
    notes = [*pages.extent_notes(numbers, pictures.count), *left]
    return Content(lines, notes, methods=("OCR",))


def _in_eight_bits(picture: Image.Image) -> Image.Image:
    """Scanners put 12 or 16 bits, or fractions of 1, in a grey picture's wide samples."""
    picture = picture.convert("F")
    scale = 255 / (cast(float, picture.getextrema()[1]) or 1)
    return picture.point(lambda value: value * scale).convert("L")


def _opaque(picture: Image.Image) -> Image.Image:
    """On white, unless all that is drawn is light."""
    picture = picture.convert("RGBA")
    drawn = picture.getchannel("A")
    is_light = not any(picture.convert("L").histogram(drawn)[:_DARK])
    ground = Image.new("RGB", picture.size, "black" if is_light else "white")
    ground.paste(picture, mask=drawn)
    return ground


def _too_large(path: Path) -> ToolError:
    return ToolError(f"{path.name} is too large: the limit is {MAX_PIXELS:,} pixels. Shrink it.")
