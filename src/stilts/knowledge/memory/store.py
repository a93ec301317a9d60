"""The memories that one project sees: its own, and those that hold everywhere."""

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from stilts.core.errors import ModelError, UsageError
from stilts.core.events import Emit, Notice
from stilts.knowledge.memory.lexical import Terms
from stilts.knowledge.memory.matching import best_matches
from stilts.knowledge.memory.memory import DAY, Memory, checked
from stilts.knowledge.memory.schema import COLUMNS, CURRENT, MIGRATIONS, select
from stilts.knowledge.memory.secrets import own_secrets
from stilts.knowledge.memory.settings import MemorySettings
from stilts.knowledge.memory.similar import MemoryVectors, remove_vectors
from stilts.knowledge.query import Query
from stilts.knowledge.settings import IndexSettings
from stilts.store.database import Database

_QUERY_CHARS = 2_000
_PER_TRANSACTION = 1_000
_STORED = tuple(name for name in COLUMNS if name != "id")
_INSERT = f"INSERT INTO memories ({', '.join(_STORED)}) VALUES ({', '.join('?' * len(_STORED))})"
_LISTED = "id IN (SELECT value FROM json_each(?))"


def _quiet(event: object) -> None:
    pass


class Memories:
    """Each call opens the file anew, so any thread may make it. Only storing creates the file."""

    def __init__(
        self,
        home: Path,
        root: Path,
        settings: MemorySettings | None = None,
        embedding: IndexSettings | None = None,
    ) -> None:
        self.path = home / "memory.db"
        # A folder's name may be bytes that SQLite cannot take as text.
        self.project = str(root).encode(errors="backslashreplace").decode()
        self.settings = settings or MemorySettings()
        self._vectors = MemoryVectors(embedding or IndexSettings(), home / "index")

    @property
    def exists(self) -> bool:
        return self.path.exists()

    def line(self, memory: Memory) -> str:
        return memory.line(self.settings.old_after_days)

    def add(self, memory: Memory, emit: Emit = _quiet) -> Memory:
        """Store a memory. If the same words are there already, that memory is confirmed."""
        memory = checked(memory)
        with self._open() as database:
            with database.transaction():
                stored = _added(database, memory)
            self._embed(database, [memory.project], emit)
        return stored

    def add_new(self, memories: Iterable[Memory], emit: Emit = _quiet) -> list[Memory]:
        """Store those that are not there yet, and give them back with their ids."""
        secrets = own_secrets()
        waiting = [checked(memory, secrets) for memory in memories]
        stored: list[Memory] = []
        if not waiting:
            return stored
        with self._open() as database:
            for start in range(0, len(waiting), _PER_TRANSACTION):
                batch = waiting[start : start + _PER_TRANSACTION]
                with database.transaction():
                    new = [_insert(database, m) for m in batch if not _same(database, m)]
                    Terms(database).add(new)
                stored += new
            self._embed(database, {memory.project for memory in stored}, emit)
        return stored

    def get(self, number: int) -> Memory:
        if 0 < number < 2**63 and (found := self._select("id = ?", number)):
            return found[0]
        raise UsageError(f"There is no memory #{number}. Search the memories for its number.")

    def listed(self, *, everywhere: bool = False, limit: int = -1) -> list[Memory]:
        """The current ones, newest first: of this project, or of all projects."""
        clause = f"{CURRENT} AND (? OR project IN (?, '')) ORDER BY id DESC LIMIT ?"
        return self._select(clause, everywhere, self.project, limit)

    def doubtful(self, limit: int) -> list[Memory]:
        """The current ones, with the stale, the old and the least certain first."""
        old = time.time() - self.settings.old_after_days * DAY
        order = "stale DESC, confirmed < ? DESC, confidence, accesses, id"
        clause = f"{CURRENT} AND project IN (?, '') ORDER BY {order} LIMIT ?"
        return self._select(clause, self.project, old, limit)

    def replaced_by(self, memory: Memory) -> list[Memory]:
        return self._select("superseded_by = ? ORDER BY id DESC", memory.id)

    def search(self, text: str, emit: Emit = _quiet, limit: int | None = None) -> list[Memory]:
        """A few matches or none, best first. Stale and superseded memories never match."""
        if not (self.exists and text.strip()):
            return []
        text = text.strip()[:_QUERY_CHARS].encode(errors="replace").decode()
        with self._open() as database:
            terms = Terms(database)
            query = Query(text, terms)
            cosines = self._cosines(database, text, emit)
            numbers = json.dumps([*terms.candidates(query, self.project), *cosines])
            candidates = select(database, f"{_LISTED} AND {CURRENT} AND NOT stale", numbers)
            matches = best_matches(query, candidates, cosines, self.settings)
        return matches[: limit or self.settings.matches]

    def count_access(self, memories: Sequence[Memory]) -> None:
        """Note that a model was shown these."""
        if memories:
            numbers = json.dumps([memory.id for memory in memories])
            with self._open() as database:
                database.rows(
                    f"UPDATE memories SET accesses = accesses + 1 WHERE {_LISTED}", numbers
                )

    def update(self, changed: Memory, emit: Emit = _quiet) -> Memory:
        """Store a changed copy of a memory. Other words make a new one that supersedes it."""
        self.get(changed.id)
        changed = checked(changed)
        with self._open() as database:
            with database.transaction():
                stored = _updated(database, changed)
            self._embed(database, [stored.project], emit)
        return stored

    def forget(self, number: int) -> Memory:
        """Delete a memory, and the earlier ones that it superseded."""
        memory = self.get(number)
        with self._open() as database, database.transaction():
            _unindex(database, memory)
            database.rows("DELETE FROM memories WHERE id = ?", number)
        return memory

    @contextmanager
    def _open(self) -> Iterator[Database]:
        with closing(Database(self.path, MIGRATIONS, "memory store")) as database:
            yield database

    def _select(self, clause: str, *values: object) -> list[Memory]:
        if not self.exists:
            return []
        with self._open() as database:
            return select(database, clause, *values)

    def _embed(self, database: Database, projects: Iterable[str], emit: Emit) -> None:
        try:
            for project in projects:
                while self._vectors.extend(database, project, emit):
                    pass
        except (ModelError, UsageError) as error:
            emit(Notice(content=f"The memory is stored, and gets its vector later. {error}"))

    def _cosines(self, database: Database, text: str, emit: Emit) -> dict[int, float]:
        projects = [self.project, ""]
        try:
            for project in projects:  # One block each, so that a new embedding delays no recall.
                self._vectors.extend(database, project, emit)
            return self._vectors.cosines(database, text, projects)
        except (ModelError, UsageError) as error:
            emit(Notice(content=f"Memories were matched by their words alone. {error}"))
            return {}


def _same(database: Database, memory: Memory) -> list[Memory]:
    clause = f"content = ? AND project = ? AND topic = ? AND {CURRENT}"
    return select(database, clause, memory.content, memory.project, memory.topic)


def _insert(database: Database, memory: Memory) -> Memory:
    database.rows(_INSERT, *(getattr(memory, name) for name in _STORED))
    return replace(memory, id=database.rows("SELECT last_insert_rowid()")[0][0])


def _added(database: Database, memory: Memory) -> Memory:
    if same := _same(database, memory):
        return _rewrite(database, replace(same[0], confirmed=memory.confirmed, stale=False))
    stored = _insert(database, memory)
    Terms(database).add([stored])
    return stored


def _updated(database: Database, changed: Memory) -> Memory:
    current = select(database, f"id = ? AND {CURRENT}", changed.id)
    if not current:
        raise UsageError(
            f"Memory #{changed.id} has been replaced. Update the one that replaced it."
        )
    old = current[0]
    if not changed.stale:
        changed = replace(changed, confirmed=time.time())
    if (changed.content, changed.topic, changed.project) == (old.content, old.topic, old.project):
        return _rewrite(database, changed)
    new = _added(database, replace(changed, accesses=0))
    _unindex(database, old)
    database.rows("UPDATE memories SET superseded_by = ? WHERE id = ?", new.id, old.id)
    return new


def _rewrite(database: Database, memory: Memory) -> Memory:
    database.rows(
        "UPDATE memories SET kind = ?, confidence = ?, confirmed = ?, stale = ? WHERE id = ?",
        *(memory.kind, memory.confidence, memory.confirmed, memory.stale, memory.id),
    )
    return memory


def _unindex(database: Database, memory: Memory) -> None:
    Terms(database).remove(memory)
    remove_vectors(database, memory)
