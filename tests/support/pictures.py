"""Image files, drawn for a test."""

import io

from PIL import Image, ImageDraw, ImageFont


def saved(picture, kind="PNG", **options):
    picture.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def plain(size=(8, 8), colour="red", mode="RGB"):
    return saved(Image.new(mode, size, colour))


def disc(colour):
    picture = Image.new("RGB", (512, 512), "white")
    ImageDraw.Draw(picture).ellipse((96, 96, 416, 416), fill=colour)
    return saved(picture)


def sign(word):
    """Black lettering on nothing, as a drawing program exports it."""
    picture = Image.new("RGBA", (512, 256))
    ImageDraw.Draw(picture).text((256, 128), word, "black", ImageFont.load_default(90), "mm")
    return saved(picture)
