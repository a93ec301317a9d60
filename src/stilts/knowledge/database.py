"""The index's SQLite file: a cache that any process may fill, and that may be thrown away."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from stilts.knowledge.outline import split_lines
from stilts.knowledge.outline.symbols import Outline
from stilts.knowledge.passages import cut
from stilts.knowledge.standing import standing

VERSION = 3
"""Raise it whenever the schema, the outlines, the passages or the terms change."""

FILE_SHIFT = 24
"""A passage's id is its file's id shifted by this many bits, plus its number in the file."""

_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE files (
    id INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT UNIQUE, stamp, digest, size, standing
);
CREATE TABLE links (file INTEGER PRIMARY KEY, imports, calls);
CREATE TABLE symbols (
    id INTEGER PRIMARY KEY, name TEXT COLLATE NOCASE, qualified, kind, start, end,
    signature, summary
);
CREATE INDEX symbols_by_name ON symbols (name);
CREATE TABLE passages (
    id INTEGER PRIMARY KEY, start, end, symbol, kind, signature, summary, text
);
CREATE TABLE vectors (id INTEGER PRIMARY KEY, model, vector);
CREATE VIRTUAL TABLE terms USING fts5(name, about, place, body, tokenize = ascii);
CREATE VIRTUAL TABLE vocabulary USING fts5vocab(terms, row);
PRAGMA user_version = {VERSION};
COMMIT;
"""


class Known(NamedTuple):
    """What tells whether a file has changed."""

    stamp: str
    digest: str
    size: int
    """Of its text, so 0 for a binary file."""


def connect(path: Path, schema: str = _SCHEMA, version: int = VERSION) -> sqlite3.Connection:
    """A file of another version is made anew from the schema, which must set that version."""
    from filelock import FileLock

    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        db = _open(path)
        if _version(db) != version:
            db.close()
            discard(path)
            db = _open(path)
            db.executescript(schema)
    db.execute("PRAGMA synchronous = NORMAL")
    db.execute("PRAGMA cache_size = -32000")
    return db


def discard(path: Path) -> None:
    for suffix in ("", "-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def is_corruption(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))


def is_storable(text: str) -> bool:
    """False for a file name or argument whose bytes are not UTF-8."""
    return text.isascii() or not any("\ud800" <= character <= "\udfff" for character in text)


@contextmanager
def writing(db: sqlite3.Connection) -> Iterator[None]:
    with db:
        db.execute("BEGIN IMMEDIATE")
        yield


def known_files(db: sqlite3.Connection) -> dict[str, Known]:
    rows = db.execute("SELECT path, stamp, digest, size FROM files")
    return {path: Known(stamp, digest, size) for path, stamp, digest, size in rows}


def restamp(db: sqlite3.Connection, path: str, known: Known) -> None:
    db.execute(
        "UPDATE files SET stamp = ? WHERE path = ? AND digest = ?",
        (known.stamp, path, known.digest),
    )


def add(db: sqlite3.Connection, path: str, known: Known, text: str, outline: Outline) -> None:
    # RETURNING would open a savepoint, at which FTS5 writes a segment that it must later merge.
    db.execute(
        "INSERT INTO files VALUES (NULL, ?, ?, ?, ?, ?)", (path, *known, standing(path, text))
    )
    (file,) = db.execute("SELECT last_insert_rowid()").fetchone()
    db.execute(
        "INSERT INTO links VALUES (?, ?, ?)",
        (file, json.dumps(list(dict.fromkeys(outline.imports))), json.dumps(outline.calls)),
    )
    db.executemany(
        "INSERT INTO symbols VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (
            (i, d.name, d.qualified, d.public_kind, d.start, d.end, d.short_signature, d.summary)
            for i, d in enumerate(outline.definitions, file << FILE_SHIFT)
        ),
    )
    chunks = list(enumerate(cut(path, split_lines(text), outline), file << FILE_SHIFT))
    db.executemany(
        "INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        ((i, c.start, c.end, c.symbol, c.kind, c.signature, c.summary, c.text) for i, c in chunks),
    )
    db.executemany(
        "INSERT INTO terms (rowid, name, about, place, body) VALUES (?, ?, ?, ?, ?)",
        ((i, *chunk.terms) for i, chunk in chunks),
    )


def remove(db: sqlite3.Connection, paths: Iterable[str]) -> None:
    for path in paths:
        for (file,) in db.execute(
            "DELETE FROM files WHERE path = ? RETURNING id", (path,)
        ).fetchall():
            db.execute("DELETE FROM links WHERE file = ?", (file,))
            for table in ("symbols", "passages", "vectors", "terms"):
                db.execute(f"DELETE FROM {table} WHERE rowid BETWEEN ? AND ?", id_range(file))


def id_range(file: int) -> tuple[int, int]:
    return file << FILE_SHIFT, ((file + 1) << FILE_SHIFT) - 1


def quoted(terms: Iterable[str], operator: str) -> str:
    """An FTS5 expression in which no term can be read as syntax."""
    return f" {operator} ".join('"' + term.replace('"', '""') + '"' for term in terms)


def _open(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)


def _version(db: sqlite3.Connection) -> int:
    try:
        return int(db.execute("PRAGMA user_version").fetchone()[0])
    except sqlite3.DatabaseError as error:
        if is_corruption(error):
            return 0
        raise
