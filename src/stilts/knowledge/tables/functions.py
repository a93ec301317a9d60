"""What Stilts adds to SQLite."""

import re
import sqlite3
import statistics
import unicodedata
from decimal import Decimal
from typing import Any

from stilts.knowledge.tables.table import Value

CASELESS = "caseless"


def connect() -> sqlite3.Connection:
    database = sqlite3.connect(":memory:")
    database.create_collation(CASELESS, _compare)
    database.create_function("contains", 2, _contains, deterministic=True)
    database.create_function("word", 2, _has_word, deterministic=True)
    _add_aggregate(database, "median", _Median)
    return database


def use_exact_sums(database: sqlite3.Connection) -> None:
    """SQLite's own drift over many rows, and count text as 0. These refuse it."""
    _add_aggregate(database, "sum", _Sum)
    _add_aggregate(database, "avg", _Average)


def _add_aggregate(database: sqlite3.Connection, name: str, aggregate: Any) -> None:
    # The type stubs allow only aggregates of integers.
    database.create_aggregate(name, 1, aggregate)


def _fold(value: Value) -> str:
    return unicodedata.normalize("NFC", str(value)).casefold()


def _compare(left: str, right: str) -> int:
    left, right = _fold(left), _fold(right)
    return (left > right) - (left < right)


def _contains(text: Value, word: Value) -> bool:
    return text is not None and word is not None and _fold(word) in _fold(text)


def _has_word(text: Value, word: Value) -> bool:
    """404 is not in 14040, 1.404 or /items/404."""
    alone = rf"(?<![\w./:-]){re.escape(_fold(word))}(?![\w/-]|[.:]\w)"
    return _contains(text, word) and re.search(alone, _fold(text)) is not None


class _Sum:
    def __init__(self) -> None:
        self.total = Decimal()
        self.count = 0

    def step(self, value: Value) -> None:
        if value is not None:
            self.total += Decimal(str(value))
            self.count += 1

    def finalize(self) -> Value:
        if not self.count:
            return None
        is_whole = abs(self.total) < 2**63 and self.total == int(self.total)
        return int(self.total) if is_whole else float(self.total)


class _Average(_Sum):
    def finalize(self) -> Value:
        return float(self.total / self.count) if self.count else None


class _Median:
    def __init__(self) -> None:
        self.values: list[float] = []

    def step(self, value: Value) -> None:
        if value is not None:
            self.values.append(float(value))

    def finalize(self) -> Value:
        return statistics.median(self.values) if self.values else None
