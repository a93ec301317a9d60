"""Choosing a file's reader. `library` keeps what was read."""

from importlib import import_module
from pathlib import Path, PurePath

from stilts.core.errors import ToolError
from stilts.knowledge.documents.blocks import cut
from stilts.knowledge.documents.document import Content, Document, Source
from stilts.knowledge.documents.files import checked_version
from stilts.knowledge.media import subtitles

_SUFFIXES = {
    "pdf": ".pdf",
    "docx": ".docx .docm .dotx",
    "pptx": ".pptx .pptm .ppsx .potx",
    "xlsx": ".xlsx .xlsm",
    "epub": ".epub",
    "html": ".html .htm .xhtml",
    "image": ".png .jpg .jpeg .jfif .webp .avif .gif .bmp .tif .tiff",
    "delimited": ".csv .tsv .tab .psv",
    "json": ".json .jsonl .ndjson",
    "subtitles": " ".join(subtitles.SUFFIXES),
    "text": ".md .markdown .mdx .rst .txt .text",
}
"""The module here whose `read(source)` knows each format. It is imported when needed."""
_READERS = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_SAVE_AS = {
    **dict.fromkeys((".doc", ".odt", ".rtf", ".pages"), ".docx"),
    **dict.fromkeys((".xls", ".xlsb", ".ods", ".numbers"), ".xlsx"),
    **dict.fromkeys((".ppt", ".pps", ".odp"), ".pptx"),
    **dict.fromkeys((".mobi", ".azw3"), ".epub"),
    **dict.fromkeys((".heic", ".heif"), ".jpg"),
}


def format_of(name: str) -> str:
    """Empty for code and any other file, which is read as lines."""
    return _READERS.get(PurePath(name).suffix.lower(), "")


def is_document(name: str) -> bool:
    """Whether the file is in a binary format that holds text."""
    return format_of(name) in ("pdf", "docx", "pptx", "xlsx", "epub")


def is_prose(name: str) -> bool:
    return format_of(name) == "text"


def is_image(name: str) -> bool:
    return format_of(name) == "image"


def is_recording(name: str) -> bool:
    if format_of(name):
        return False
    from stilts.knowledge.media import reading  # It brings the model downloader with it.

    return reading.is_recording(name)


def is_for_reading(name: str) -> bool:
    """Whether people read the file, where code and data are for programs."""
    return is_document(name) or format_of(name) in ("text", "html", "subtitles", "image")


def refuse_other_office_formats(path: Path) -> None:
    if better := _SAVE_AS.get(path.suffix.lower()):
        raise ToolError(f"{path.name} is in a format that cannot be read. Save it as {better}.")


def parse(source: Source, name: str) -> Document:
    refuse_other_office_formats(source.path)
    checked_version(source.path)
    reader = format_of(source.path.name) or "code"
    if reader != "pdf":
        _refuse_misnamed_pdf(source.path, name)
    content: Content = import_module(f"{__package__}.{reader}").read(source)
    blocks = tuple(cut(content))
    if not blocks:
        raise ToolError(" ".join([f"{name} holds no text.", *content.notes]))
    notes = list(content.notes)
    if source.pages and reader not in ("pdf", "pptx", "image"):
        notes.append("This format has no pages, so `pages` was ignored.")
    return Document(path=name, blocks=blocks, methods=tuple(content.methods), notes=tuple(notes))


def _refuse_misnamed_pdf(path: Path, name: str) -> None:
    with path.open("rb") as file:
        if file.read(5) == b"%PDF-":
            raise ToolError(f"{name} is a PDF. Rename it to end in .pdf.")
