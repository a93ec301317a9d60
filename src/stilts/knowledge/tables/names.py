"""Column titles as SQL identifiers."""

import re
import sqlite3
import unicodedata
from collections.abc import Container
from contextlib import closing

_ACCENT = re.compile(r"(?<=[A-Za-z])[\u0300-\u036f]+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_WORD = re.compile(r"[^\W_]+")
_MAX_CHARS = 60


def identifier(title: str, position: int, taken: Container[str]) -> str:
    """A new name in snake_case that needs no quotes."""
    plain = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", title)))
    words = _WORD.findall(_HUMP.sub(" ", plain).replace("%", " pct ").casefold())
    base = "_".join(words)[:_MAX_CHARS] or str(position)
    if base[0].isdigit():
        base = f"column_{base}"
    elif _is_keyword(base):
        base += "_"
    name, copy = base, 1
    while name in taken:
        copy += 1
        name = f"{base.rstrip('_')}_{copy}"
    return name


def _is_keyword(word: str) -> bool:
    """SQLite allows most of its keywords as names, so it is asked."""
    with closing(sqlite3.connect(":memory:")) as database:
        try:
            (value,) = database.execute(f"SELECT ({word}) FROM (SELECT 7 AS `{word}`)").fetchone()
        except sqlite3.Error:
            return True
    return bool(value != 7)
