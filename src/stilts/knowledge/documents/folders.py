"""Which of a folder's files are read as its documents."""

from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from stilts.knowledge.database import is_storable
from stilts.knowledge.documents.reading import is_document, is_for_reading, is_image
from stilts.workspace.syntax import language_of
from stilts.workspace.walk import Entry

MOST_PICTURES = 50

_NOT_DOCUMENTS = ("~$", "._")
"""How Office's lock files and macOS's resource forks begin."""


def documents_among(entries: Iterable[Entry]) -> tuple[dict[str, Path], int]:
    """By name with the pictures last, and how many pictures were left out.

    Beside code they are icons, and in great numbers photographs, which OCR would read for nothing.
    """
    files = {
        entry.name: entry.path
        for entry in entries
        if not entry.is_link and is_storable(entry.name)
        if not PurePosixPath(entry.name).name.startswith(_NOT_DOCUMENTS)
    }
    pictures = list(filter(is_image, files))
    are_scans = len(pictures) <= MOST_PICTURES and not any(map(language_of, files))
    texts = [name for name in files if is_for_reading(name) and not is_image(name)]
    names = sorted(texts, key=is_document) + pictures * are_scans
    return {name: files[name] for name in names}, 0 if are_scans else len(pictures)
