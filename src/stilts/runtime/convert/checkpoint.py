"""Reads a safetensors checkpoint a few rows at a time."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from stilts.runtime.errors import UnconvertibleError

Rows = NDArray[np.float32]

_DTYPES = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
_MAX_HEADER_BYTES = 100_000_000


@dataclass(frozen=True)
class StoredTensor:
    path: Path
    start: int
    dtype: str
    shape: tuple[int, ...]

    def rows(self, count: int) -> Iterator[Rows]:
        """The tensor in blocks of `count` rows. It is read, not mapped, to keep memory small."""
        width, left = self.shape[-1], math.prod(self.shape)
        with self.path.open("rb") as file:
            file.seek(self.start)
            while left:
                size = min(left, count * width)
                block = np.fromfile(file, _DTYPES[self.dtype], size)
                if block.size < size:
                    raise UnconvertibleError(f"{self.path.name} is cut short")
                if self.dtype == "BF16":  # the upper half of a float32
                    block = (block.astype(np.uint32) << 16).view(np.float32)
                yield block.astype(np.float32, copy=False).reshape(-1, width)
                left -= size


@contextmanager
def parsing(name: str) -> Iterator[None]:
    """Turns whatever a malformed file provokes within the block into a refusal."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise UnconvertibleError(f"its {name} is malformed") from error


def shard_names(index: Path) -> list[str]:
    with parsing(index.name):
        return sorted(set(json.loads(index.read_bytes())["weight_map"].values()))


def read_tensors(shard: Path) -> dict[str, StoredTensor]:
    with parsing(shard.name), shard.open("rb") as file:
        size = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(min(size, _MAX_HEADER_BYTES)))
        header.pop("__metadata__", None)
        if others := {entry["dtype"] for entry in header.values()} - set(_DTYPES):
            raise UnconvertibleError(f"it holds {min(others)} weights")
        return {
            name: StoredTensor(
                shard, 8 + size + entry["data_offsets"][0], entry["dtype"], tuple(entry["shape"])
            )
            for name, entry in header.items()
        }
