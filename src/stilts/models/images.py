"""An image in the form that every server takes: upright, opaque, bounded and a PNG."""

import base64
import io
import math
import warnings

from PIL import Image as Pillow
from PIL import ImageOps

from stilts.core.errors import ToolError
from stilts.core.messages import Image
from stilts.core.model import IMAGE_PIXELS

_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "PPM")
_LONGEST_SIDE = 4096


def image_part(data: bytes) -> Image:
    """Of an animation or a file of several pages, the first."""
    try:
        with warnings.catch_warnings(action="error", category=Pillow.DecompressionBombWarning):
            picture = _fitted(Pillow.open(io.BytesIO(data), formats=_FORMATS))
    except (Pillow.DecompressionBombWarning, Pillow.DecompressionBombError):
        raise ToolError(
            f"The image has over {Pillow.MAX_IMAGE_PIXELS:,} pixels. Scale it down."
        ) from None
    except (OSError, ValueError, SyntaxError) as error:
        raise ToolError(
            "The image is corrupt, or in a format that cannot be read. Save it as PNG or JPEG."
        ) from error
    picture.save(saved := io.BytesIO(), "PNG")
    return Image(media_type="image/png", base64=base64.b64encode(saved.getvalue()).decode())


def _fitted(picture: Pillow.Image) -> Pillow.Image:
    picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith("I;16"):  # Converting would clip it to white.
        picture = picture.convert("I").point(lambda level: level / 256)
    picture = picture.convert("RGBA")
    width, height = picture.size
    scale = min(math.sqrt(IMAGE_PIXELS / (width * height)), _LONGEST_SIDE / max(width, height))
    picture.thumbnail((max(width * scale, 1), max(height * scale, 1)))
    # Servers drop the alpha channel, which leaves black lettering on black.
    paper = Pillow.new("RGB", picture.size, "white")
    paper.paste(picture, mask=picture)
    return paper
