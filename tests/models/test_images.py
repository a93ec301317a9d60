import base64
import io

import pytest
from PIL import Image

from stilts.core.errors import ToolError
from stilts.core.model import IMAGE_PIXELS
from stilts.models.images import image_part
from tests.support.pictures import plain, saved


def sent(data):
    return Image.open(io.BytesIO(base64.b64decode(image_part(data).base64)))


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF"])
def test_every_format_is_sent_as_png(kind):
    picture = sent(saved(Image.new("RGB", (16, 8), "black"), kind))
    assert (picture.format, picture.mode, picture.size) == ("PNG", "RGB", (16, 8))


def test_what_is_transparent_becomes_white():
    assert sent(plain(colour=(0, 0, 0, 0), mode="RGBA")).getpixel((0, 0)) == (255, 255, 255)


def test_sixteen_bit_grey_keeps_its_shade():
    assert sent(plain(colour=0x4000, mode="I;16")).getpixel((0, 0)) == (64, 64, 64)


def test_a_photo_taken_sideways_is_turned_upright():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert sent(saved(Image.new("RGB", (16, 8)), "JPEG", exif=exif)).size == (8, 16)


def test_a_large_image_is_scaled_down_in_proportion():
    width, height = sent(plain((4000, 2000))).size
    assert 0.99 * IMAGE_PIXELS < width * height <= IMAGE_PIXELS
    assert width / height == pytest.approx(2, abs=0.01)
    assert sent(plain((20_000, 1))).size == (4096, 1)


@pytest.mark.parametrize("data", [b"", b"hello", plain((64, 64))[:60], b"%!PS-Adobe-3.0 EPSF-3.0"])
def test_what_is_no_image_is_refused(data):
    with pytest.raises(ToolError, match="Save it as PNG or JPEG"):
        image_part(data)


def test_an_image_too_large_to_unpack_is_refused():
    with pytest.raises(ToolError, match="Scale it down"):
        image_part(plain((10_000, 10_000), 0, "1"))
