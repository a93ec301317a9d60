"""JSON and JSON Lines."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from stilts.core.errors import ToolError
from stilts.knowledge.tables.grid import (
    Cell,
    Grid,
    Row,
    by_column,
    check_size,
    choose_sheet,
    sheet_notes,
)
from stilts.knowledge.tables.layout import find_table

_SPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder(strict=False)


def read_json(text: str, name: str, wanted: str) -> Grid:
    """The arrays of rows that an object holds are its sheets. The longest is the default."""
    values = top_values(text, name)
    first, end = next(values, ([], len(text)))
    if end < len(text):
        return from_records(flatten(value) for value, _ in top_values(text, name))
    arrays = dict(_arrays(first)) if isinstance(first, dict) else {}
    if not arrays:
        return _table(first)
    sheets = list(arrays)
    chosen = choose_sheet(sheets, wanted) if wanted else max(sheets, key=lambda s: len(arrays[s]))
    grid = _table(arrays[chosen])
    grid.sheets = sheets
    grid.notes += sheet_notes(sheets, chosen)
    return grid


def from_records(records: Iterable[Mapping[str, Cell]]) -> Grid:
    titles: dict[str, None] = {}

    def rows() -> Iterator[Row]:
        for record in records:
            if not record.keys() <= titles.keys():
                titles.update(dict.fromkeys(record))
                check_size(1, len(titles))
            yield [record.get(title, "") for title in titles]

    columns = by_column(rows())
    return Grid(list(titles), columns, decimal_point=True)


def flatten(value: Any, prefix: str = "") -> dict[str, Cell]:
    """Nested keys are joined by points. A list stays JSON, in one cell."""
    if not isinstance(value, dict):
        return {prefix or "value": _cell(value)}
    flat: dict[str, Cell] = {}
    for key, inner in value.items():
        flat |= flatten(inner, f"{prefix}.{key}" if prefix else key)
    return flat


def _cell(value: Any) -> Cell:
    if isinstance(value, str):
        # JSON can spell half of a surrogate pair, which SQLite cannot store.
        return value.replace("\0", "").strip().encode(errors="replace").decode()
    if isinstance(value, bool | list | dict):
        return _cell(json.dumps(value, ensure_ascii=False))
    return "" if value is None else value


def top_values(text: str, name: str) -> Iterator[tuple[Any, int]]:
    """Each value at the top level, and where the next one begins."""
    at = _skip_space(text, 0)
    while at < len(text):
        try:
            value, end = _DECODER.raw_decode(text, at)
        except ValueError as error:
            raise ToolError(f"{name} is not valid JSON ({error}). Mend it there.") from None
        at = _skip_space(text, end)
        yield value, at


def _skip_space(text: str, at: int) -> int:
    return match.end() if (match := _SPACE.match(text, at)) else at


def _arrays(holder: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    for key, value in holder.items():
        if isinstance(value, dict):
            yield from _arrays(value, f"{prefix}{key}.")
        elif isinstance(value, list) and value and isinstance(value[0], dict | list):
            yield prefix + key, value


def _holds_columns(holder: Mapping[str, Any]) -> bool:
    lengths = {len(value) if isinstance(value, list) else 0 for value in holder.values()}
    return len(lengths) == 1 and 0 not in lengths


def _table(value: Any) -> Grid:
    if isinstance(value, dict) and len(value) > 1 and all(type(v) is dict for v in value.values()):
        value = [{"key": key} | record for key, record in value.items()]
    elif isinstance(value, dict) and _holds_columns(value):
        value = [dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=True)]
    items = value if isinstance(value, list) else [value]
    if all(isinstance(item, list) for item in items):
        return find_table([_cell(cell) for cell in item] for item in items)
    return from_records(map(flatten, items))
