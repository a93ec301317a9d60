"""Bringing the index up to date with the files on disk."""

import hashlib
import os
import sqlite3
import time
from pathlib import Path

from pydantic import Field

from stilts.core.errors import ToolError
from stilts.core.events import Emit, Progress
from stilts.core.messages import Frozen
from stilts.knowledge import database
from stilts.knowledge.database import Known, is_storable
from stilts.knowledge.documents.folders import documents_among
from stilts.knowledge.documents.reading import is_document
from stilts.knowledge.outline import outlines
from stilts.workspace.paths import Workspace
from stilts.workspace.text import read_text
from stilts.workspace.walk import Entry, walk

_BATCH_FILES = 200
_BATCH_CHARS = 3_000_000
_CLOCK_TICK_NS = 2_000_000_000
"""The coarsest file clock in use, which is FAT's."""
_DATA = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".log", ".xml", ".svg", ".map")
_DATA_CHARS = 200_000


class Refreshed(Frozen):
    files: int
    """Text files now in the index."""
    updated: int
    removed: int
    too_large: int
    """Files left out for being over `max_file_bytes`."""
    complete: bool
    """False if `max_files` or `max_search_bytes` left files out."""
    documents: dict[str, Path] = Field(default_factory=dict, exclude=True)
    """PDF and Office files, which the library indexes."""


def refresh(db: sqlite3.Connection, workspace: Workspace, emit: Emit | None) -> Refreshed:
    limits, listing, before = workspace.settings, walk(workspace), database.known_files(db)
    entries = [entry for entry in listing.files if not entry.is_link and is_storable(entry.name)]
    fitting = [entry for entry in entries if entry.stat.st_size <= limits.max_file_bytes]
    batch = _Batch(db)
    sizes: dict[str, int] = {}
    room = limits.max_search_bytes
    for done, entry in enumerate(fitting):
        known = before.get(entry.name)
        if not known or known.stamp != _stamp(entry.stat):
            known = batch.read(entry, known, limits.max_file_bytes)
        if (room := room - known.size) < 0:
            batch.drop(entry.name)
            break
        sizes[entry.name] = known.size
        if batch.is_full:
            batch.write()
            if emit:
                emit(Progress(content="Indexing", done=done + 1, total=len(fitting)))
    batch.write()
    if gone := before.keys() - sizes.keys():
        with database.writing(db):
            database.remove(db, gone)
    return Refreshed(
        files=sum(map(bool, sizes.values())),
        updated=batch.updated,
        removed=len(gone),
        too_large=len(entries) - len(fitting),
        complete=listing.complete and room >= 0,
        documents=documents_among(entry for entry in entries if is_document(entry.name))[0],
    )


class _Batch:
    """Files that have been read and wait to be written in one transaction."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.updated = 0
        self._db = db
        self._states: dict[str, Known] = {}
        self._texts: dict[str, str] = {}
        self._chars = 0

    @property
    def is_full(self) -> bool:
        return len(self._texts) >= _BATCH_FILES or self._chars >= _BATCH_CHARS

    def read(self, entry: Entry, before: Known | None, limit: int) -> Known:
        settled = is_settled(entry.stat)
        text = _text(entry, limit)
        digest = hashlib.sha256(text.encode()).hexdigest()
        known = Known(_stamp(entry.stat) if settled else "", digest, len(text.encode()))
        if known != before:
            self._states[entry.name] = known
        if not before or before.digest != digest:
            self._texts[entry.name] = text
            self._chars += len(text)
        return known

    def drop(self, name: str) -> None:
        self._states.pop(name, None)
        self._texts.pop(name, None)

    def write(self) -> None:
        if not self._states:
            return
        found = outlines(self._texts)
        with database.writing(self._db):
            database.remove(self._db, self._texts)
            for name, known in self._states.items():
                if name in found:
                    database.add(self._db, name, known, self._texts[name], found[name])
                else:
                    database.restamp(self._db, name, known)
        self.updated += sum(map(bool, self._texts.values()))
        self._states, self._texts, self._chars = {}, {}, 0


def _text(entry: Entry, limit: int) -> str:
    """Nothing for a binary or unreadable file, and only the head of a large data file."""
    try:
        text = read_text(entry.path, limit).text
    except ToolError:
        return ""
    if len(text) > _DATA_CHARS and entry.name.lower().endswith(_DATA):
        return text[: text.rfind("\n", 0, _DATA_CHARS) + 1]
    return text


def is_settled(stat: os.stat_result) -> bool:
    """Within one tick of its last change, a file can change again and keep its stamp."""
    changes = (stat.st_mtime_ns, stat.st_ctime_ns)
    return all(abs(time.time_ns() - change) > _CLOCK_TICK_NS for change in changes)


def _stamp(stat: os.stat_result) -> str:
    return f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns} {stat.st_ino}"
