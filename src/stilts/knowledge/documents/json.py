"""JSON and JSON Lines, as one line for each value, under the path that leads to it."""

import json
from collections.abc import Iterator
from typing import Any

from stilts.core.errors import ToolError
from stilts.knowledge.documents.document import Content, Line, Source
from stilts.knowledge.documents.files import check_count
from stilts.knowledge.documents.text import text_of
from stilts.knowledge.tables.records import top_values

_RECORD_CHARS = 400
_PATH_CHARS = 120


def read(source: Source) -> Content:
    name = source.path.name
    text = text_of(source.path)
    check_count(source.path, text.count(","), "commas")
    try:
        values = [value for value, _ in top_values(text, name)]
        texts = list(_entries(values[0] if len(values) == 1 else values, "")) if values else []
    except RecursionError:
        raise ToolError(f"{name} is nested too deeply to be read.") from None
    lines = [Line(entry, number) for number, entry in enumerate(texts, 1)]
    return Content(lines, unit="value", has_markup=False)


def _entries(value: Any, path: str) -> Iterator[str]:
    """A short record stays on one line, so that its fields are found together."""
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    is_flat = not any(isinstance(each, dict | list) for each in inner)
    text = json.dumps(value, ensure_ascii=False) if is_flat else ""
    if not inner or (path and is_flat and len(text) <= _RECORD_CHARS):
        yield f"{path}: {text}" if path else text
        return
    # Or a long key would be copied out once for every value beneath it.
    path = path if len(path) <= _PATH_CHARS else f"…{path[-_PATH_CHARS:]}"
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _entries(each, f"{path}.{key}" if path else key)
    else:
        for position, each in enumerate(value):
            yield from _entries(each, f"{path}[{position}]")
