"""Reads the header of a GGUF file.

The gguf package takes seconds over a vocabulary, and does not stop at the end of a damaged file.
Here long arrays are skipped, which is quick enough that nothing needs a cache.
"""

import math
import mmap
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stilts.core.errors import ModelError

_STRING, _ARRAY = 8, 9
_SCALARS = {
    kind: struct.Struct(f"<{code}") for kind, code in enumerate("BbHhIif?..Qqd") if code != "."
}
_U32, _U64 = _SCALARS[4], _SCALARS[10]
MOST_LAYERS = 1024


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]
    kind: int
    """Its number in ggml's list of types."""
    size: int


def read_contents(path: Path) -> tuple[dict[str, Any], list[Tensor]]:
    """The model's fields, with None for a long array or one of text, and every part's tensors."""
    fields, tensors = _read_part(path)
    if fields.get("split.no"):
        raise ModelError(f"{path} is a later part of a split model. Name the first part.")
    architecture = fields.get("general.architecture")
    window, parts = fields.get(f"{architecture}.context_length", 0), fields.get("split.count", 1)
    if not (isinstance(architecture, str) and isinstance(window, int) and isinstance(parts, int)):
        raise _corrupt(path)
    if "-00001-of-" in path.name:
        for number in range(2, parts + 1):
            part = path.with_name(path.name.replace("-00001-of-", f"-{number:05}-of-"))
            tensors += _read_part(part)[1]
    return fields, tensors


def _corrupt(path: Path) -> ModelError:
    return ModelError(f"The GGUF file {path} is corrupt or incomplete. Download the model again.")


def _read_part(path: Path) -> tuple[dict[str, Any], list[Tensor]]:
    try:
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise ModelError(
                    f"{path} is corrupt, or not a GGUF file. Download the model again."
                )
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                return _parse(_Cursor(data, 4))
    except OSError as error:
        raise ModelError(f"Cannot read the model file {path}: {error.strerror}.") from error
    except (struct.error, KeyError, ValueError) as error:
        raise _corrupt(path) from error


@dataclass
class _Cursor:
    data: mmap.mmap
    at: int

    def skip(self, size: int) -> None:
        self.at += size
        if self.at > len(self.data):
            raise ValueError("past the end of the file")

    def number(self, layout: struct.Struct) -> Any:
        (value,) = layout.unpack_from(self.data, self.at)
        self.at += layout.size
        return value

    def count(self, layout: struct.Struct = _U64) -> int:
        count: int = self.number(layout)
        if count > min(len(self.data) - self.at, 2**24):
            raise ValueError("more items than a header can hold")
        return count

    def text(self) -> str:
        size = self.count()
        self.skip(size)
        return self.data[self.at - size : self.at].decode(errors="replace")

    def value(self) -> Any:
        kind = self.number(_U32)
        if kind == _STRING:
            return self.text()
        if kind != _ARRAY:
            return self.number(_SCALARS[kind])
        kind, count = self.number(_U32), self.count()
        if kind == _STRING:
            for _ in range(count):
                self.skip(self.number(_U64))
        elif count <= MOST_LAYERS:
            return [self.number(_SCALARS[kind]) for _ in range(count)]
        else:
            self.skip(count * _SCALARS[kind].size)
        return None


def _parse(cursor: _Cursor) -> tuple[dict[str, Any], list[Tensor]]:
    if cursor.number(_U32) not in (2, 3):
        raise ValueError("unknown version")
    tensor_count, field_count = cursor.count(), cursor.count()
    fields = {cursor.text(): cursor.value() for _ in range(field_count)}
    entries = []
    for _ in range(tensor_count):
        name = cursor.text()
        if not 1 <= (rank := cursor.number(_U32)) <= 4:
            raise ValueError("not a tensor")
        shape = tuple(cursor.number(_U64) for _ in range(rank))
        kind, offset = cursor.number(_U32), cursor.number(_U64)
        entries.append((offset, name, shape, kind))
    # A tensor reaches to the next, so its size is known even if its type is new.
    tensors, end = [], len(cursor.data) - cursor.at
    for offset, name, shape, kind in sorted(entries, reverse=True):
        # No type takes less than a bit a weight. The server checks the last bytes as it loads.
        if end - offset < math.prod(shape) // 8:
            raise ValueError("past the end of the file")
        tensors.append(Tensor(name, shape, kind, end - offset))
        end = offset
    return fields, tensors
