"""The chapters of an EPUB book, in reading order."""

import posixpath
import zipfile
from typing import Any
from urllib.parse import unquote

from stilts.core.errors import ToolError
from stilts.knowledge.documents.document import Content, Line, Source
from stilts.knowledge.documents.files import (
    MAX_UNPACKED,
    check_archive,
    check_count,
    parse_xml,
    parsing,
)
from stilts.knowledge.documents.html import lines_of, markup_of

_ENCRYPTION = "META-INF/encryption.xml"


def read(source: Source) -> Content:
    name = source.path.name
    lines: list[Line] = []
    with parsing(source.path):
        check_archive(source.path, MAX_UNPACKED)
        with zipfile.ZipFile(source.path) as book:
            chapters = _chapters(book)
            if not _encrypted(book).isdisjoint(chapters):
                raise ToolError(f"{name} is encrypted (DRM). Use a copy without it.")
            texts = [markup_of(book.read(each), f"{each} in {name}") for each in chapters]
            check_count(source.path, sum(text.count("<") for text in texts), "tags")
            for number, text in enumerate(texts, 1):
                found = lines_of(text, name)
                if found and not any(line.is_heading for line in found):
                    found = [line._replace(place=f"part {number}") for line in found]
                lines += found
    return Content(lines, unit="paragraph", has_markup=False)


def _chapters(book: zipfile.ZipFile) -> list[str]:
    package = _xml(book, "META-INF/container.xml").find(".//{*}rootfile").get("full-path")
    root, folder = _xml(book, package), posixpath.dirname(package)
    pages = {
        item.get("id"): posixpath.normpath(posixpath.join(folder, unquote(item.get("href"))))
        for item in root.iterfind("{*}manifest/{*}item")
        if "html" in item.get("media-type", "")
    }
    spine = (item.get("idref") for item in root.iterfind("{*}spine/{*}itemref"))
    return list(dict.fromkeys(pages[item] for item in spine if item in pages))


def _encrypted(book: zipfile.ZipFile) -> set[str]:
    """A book without DRM may list its fonts here."""
    if _ENCRYPTION not in book.namelist():
        return set()
    listed = _xml(book, _ENCRYPTION).iterfind(".//{*}CipherReference")
    return {unquote(reference.get("URI", "")) for reference in listed}


def _xml(book: zipfile.ZipFile, name: str) -> Any:
    return parse_xml(book.read(name))
