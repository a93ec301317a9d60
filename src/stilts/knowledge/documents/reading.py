"""Choosing a file's reader, and remembering what it read."""

from functools import lru_cache
from importlib import import_module
from pathlib import Path, PurePath

from stilts.core.errors import ToolError
from stilts.knowledge.documents.blocks import cut
from stilts.knowledge.documents.document import Content, Document, Source
from stilts.knowledge.documents.files import Version, checked_version

_READERS = {".pdf": "pdf", ".docx": "docx", ".xlsx": "xlsx", ".xlsm": "xlsx"}
"""The module here whose `read(source)` knows each binary format. It is imported when needed."""
_PROSE = {".md", ".markdown", ".mdx", ".rst", ".txt", ".text"}
_SAVE_AS = {".doc": ".docx", ".odt": ".docx", ".rtf": ".docx", ".xls": ".xlsx", ".ods": ".xlsx"}


def is_document(name: str) -> bool:
    """Whether the file is in a binary format that only `read_document` can make text of."""
    return PurePath(name).suffix.lower() in _READERS


def is_prose(name: str) -> bool:
    return PurePath(name).suffix.lower() in _PROSE


def refuse_other_office_formats(path: Path) -> None:
    if better := _SAVE_AS.get(path.suffix.lower()):
        raise ToolError(f"{path.name} is in a format that cannot be read. Save it as {better}.")


def read_document(path: Path, name: str, pages: str = "") -> Document:
    refuse_other_office_formats(path)
    return _read(Source(path, pages.strip()), name, checked_version(path))


@lru_cache(maxsize=16)
def _read(source: Source, name: str, _version: Version) -> Document:
    reader = _READERS.get(source.path.suffix.lower(), "text")
    content: Content = import_module(f"{__package__}.{reader}").read(source)
    blocks = tuple(cut(content))
    if not blocks:
        raise ToolError(f"{name} holds no text.")
    notes = list(content.notes)
    if source.pages and reader != "pdf":
        notes.append("Only a PDF has pages, so `pages` was ignored.")
    return Document(path=name, blocks=blocks, notes=tuple(notes))
