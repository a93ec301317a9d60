"""The library's SQLite file: documents by their content, and an index of their passages."""

import json
import sqlite3
import time
from pathlib import Path

from stilts.knowledge import database
from stilts.knowledge.database import FILE_SHIFT, id_range
from stilts.knowledge.documents.document import Block, Document, Reading
from stilts.knowledge.words import searchable

VERSION = 6
"""Raise it whenever the schema, a reader, the passages or the terms change."""

_DAY = 86_400
_KEPT_DAYS = 90
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE digests (path BLOB PRIMARY KEY, stamp, digest, used);
CREATE TABLE memos (key TEXT PRIMARY KEY, text, used);
CREATE TABLE documents (
    id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT UNIQUE, about, passages, terms, used
);
CREATE TABLE passages (id INTEGER PRIMARY KEY, text, place, heading);
CREATE VIRTUAL TABLE terms USING fts5(body, tokenize = ascii);
CREATE VIRTUAL TABLE vocabulary USING fts5vocab(terms, row);
PRAGMA user_version = {VERSION};
COMMIT;
"""


def connect(path: Path) -> sqlite3.Connection:
    return database.connect(path, _SCHEMA, VERSION)


def digest(db: sqlite3.Connection, path: Path, stamp: str) -> str:
    rows = db.execute(
        "SELECT digest FROM digests WHERE path = ? AND stamp = ?", (bytes(path), stamp)
    )
    return next((found for (found,) in rows), "")


def keep_digest(db: sqlite3.Connection, path: Path, stamp: str, found: str) -> None:
    db.execute("REPLACE INTO digests VALUES (?, ?, ?, ?)", (bytes(path), stamp, found, _today()))


def memo(db: sqlite3.Connection, key: str) -> str | None:
    return next(
        (text for (text,) in db.execute("SELECT text FROM memos WHERE key = ?", (key,))), None
    )


def keep_memo(db: sqlite3.Connection, key: str, text: str) -> None:
    db.execute("REPLACE INTO memos VALUES (?, ?, ?)", (key, text, _today()))


def find(db: sqlite3.Connection, key: str, name: str) -> Reading | None:
    if not (
        row := db.execute("SELECT about, used FROM documents WHERE key = ?", (key,)).fetchone()
    ):
        return None
    if row[1] != _today():
        db.execute("UPDATE documents SET used = ? WHERE key = ?", (_today(), key))
    return Reading(path=name, key=key, **json.loads(row[0]))


def blocks(db: sqlite3.Connection, key: str) -> tuple[Block, ...]:
    return tuple(
        Block(text=text, place=place, heading=heading)
        for (number,) in db.execute("SELECT id FROM documents WHERE key = ?", (key,)).fetchall()
        for text, place, heading in db.execute(
            "SELECT text, place, heading FROM passages WHERE id BETWEEN ? AND ?", id_range(number)
        )
    )


def add(db: sqlite3.Connection, document: Document) -> None:
    about = document.model_dump_json(exclude={"path"})
    bodies = [searchable(f"{block.heading}\n{block.text}") for block in document.blocks]
    sizes = len(bodies), sum(body.count(" ") for body in bodies)
    with database.writing(db):
        _forget_unused(db)
        # Another process may have read the same file meanwhile.
        for (number,) in db.execute(
            "INSERT OR IGNORE INTO documents VALUES (NULL, ?, ?, ?, ?, ?) RETURNING id",
            (document.key, about, *sizes, _today()),
        ).fetchall():
            first = number << FILE_SHIFT
            db.executemany(
                "INSERT INTO passages VALUES (?, ?, ?, ?)",
                ((n, b.text, b.place, b.heading) for n, b in enumerate(document.blocks, first)),
            )
            db.executemany(
                "INSERT INTO terms (rowid, body) VALUES (?, ?)", enumerate(bodies, first)
            )


def _forget_unused(db: sqlite3.Connection) -> None:
    oldest = (_today() - _KEPT_DAYS,)
    for table in ("digests", "memos"):
        db.execute(f"DELETE FROM {table} WHERE used < ?", oldest)
    for (number,) in db.execute(
        "DELETE FROM documents WHERE used < ? RETURNING id", oldest
    ).fetchall():
        for table in ("passages", "terms"):
            db.execute(f"DELETE FROM {table} WHERE rowid BETWEEN ? AND ?", id_range(number))


def _today() -> int:
    return int(time.time() // _DAY)
