"""The code index of one workspace."""

import hashlib
import os
import sqlite3
import threading
from collections.abc import Callable, Sequence
from pathlib import Path, PurePath
from typing import TypeVar

from stilts.core.errors import ToolError
from stilts.core.events import Emit
from stilts.knowledge import database, graph
from stilts.knowledge.graph import Call
from stilts.knowledge.outline import Symbol, outline
from stilts.knowledge.passages import Passage
from stilts.knowledge.query import Query
from stilts.knowledge.refresh import Refreshed, refresh
from stilts.knowledge.search import Vocabulary, search
from stilts.knowledge.settings import IndexSettings
from stilts.knowledge.vectors import Vectors
from stilts.workspace.paths import Workspace

__all__ = ["Call", "Index", "Passage", "Refreshed", "Symbol", "outline"]

T = TypeVar("T")


class Index:
    """Answers as of the last `refresh`. Paths are relative to the workspace."""

    def __init__(
        self, workspace: Workspace, folder: Path, settings: IndexSettings | None = None
    ) -> None:
        settings = settings or IndexSettings()
        self._workspace = workspace
        self._path = folder / f"{hashlib.sha256(os.fsencode(workspace.root)).hexdigest()[:20]}.db"
        self._vectors = Vectors(settings, folder)
        self._has_model = settings.embedding != "hashed"
        self.files_checked = self.files_reused = 0
        self._db: sqlite3.Connection | None = None
        # A cancelled call's thread runs on, so the next call may overlap it.
        self._lock = threading.RLock()

    def close(self) -> None:
        with self._lock:
            if self._db:
                self._db.close()
            self._db = None

    def refresh(self, emit: Emit | None = None) -> Refreshed:
        """Take in what has changed on disk."""
        refreshed = self._run(lambda db: refresh(db, self._workspace, emit))
        self.files_checked += refreshed.files
        self.files_reused += max(refreshed.files - refreshed.updated, 0)
        if self._has_model:
            self.embed(emit)
        return refreshed

    def embed(self, emit: Emit | None = None) -> int:
        """Compute the missing vectors, and count them. With a model set, `refresh` does this."""
        return self._run(lambda db: self._vectors.fill(db, emit))

    def search(
        self, query: str, *, limit: int = 8, paths: Sequence[str] = (), vectors: bool = False
    ) -> list[Passage]:
        """The best passages, from the given files and folders if there are any.

        An embedding model always takes part. Hashed vectors do so only if `vectors` is set.
        """
        names = [PurePath(path).as_posix() for path in paths]
        within = [] if "." in names else names

        def find(db: sqlite3.Connection) -> list[Passage]:
            similar = self._vectors.nearest(db, query, within) if vectors or self._has_model else {}
            return search(db, query, limit, within, similar)

        return self._run(find)

    def unknown_words(self, query: str) -> list[str]:
        """The content words for which neither they nor any stand-in is in the index."""
        return self._run(lambda db: Query(query, Vocabulary(db)).unknown_words)

    def files(self) -> list[str]:
        return self._run(graph.files)

    def definitions(self, name: str) -> list[Symbol]:
        """By bare or qualified name: those that match exactly, or else in any letter case."""
        return self._run(lambda db: graph.definitions(db, name))

    def symbols(self, path: str) -> list[Symbol]:
        return self._run(lambda db: graph.symbols(db, path))

    def symbol_at(self, path: str, line: int) -> Symbol | None:
        return graph.innermost(self.symbols(path), line)

    def mentions(self, identifier: str) -> list[str]:
        """The files that hold exactly this identifier, in code, comments or prose."""
        return self._run(lambda db: graph.mentions(db, identifier))

    def callers(self, name: str) -> list[Call]:
        """Every call of something with this bare name."""
        return self._run(lambda db: graph.callers(db, name))

    def callees(self, symbol: Symbol) -> list[Symbol]:
        """The workspace's definitions that a symbol calls."""
        return self._run(lambda db: graph.callees(db, symbol))

    def imports(self, path: str) -> list[str]:
        """The workspace's files that a file imports."""
        return self._run(lambda db: graph.imports(db, path))

    def importers(self, path: str) -> list[str]:
        return [importer for importer, imported in self.import_graph().items() if path in imported]

    def import_graph(self) -> dict[str, list[str]]:
        """`imports` for every file at once."""
        return self._run(graph.import_graph)

    def _run(self, job: Callable[[sqlite3.Connection], T]) -> T:
        with self._lock:
            try:
                return self._run_or_rebuild(job)
            except (sqlite3.DatabaseError, OSError) as error:
                raise ToolError(
                    f"Cannot use the index at {self._path} ({error}). "
                    "Check that its folder is writable and has space. The file is safe to delete."
                ) from None

    def _run_or_rebuild(self, job: Callable[[sqlite3.Connection], T]) -> T:
        try:
            self._db = self._db or database.connect(self._path)
            return job(self._db)
        except sqlite3.DatabaseError as error:
            if not database.is_corruption(error):
                raise
        self.close()
        database.discard(self._path)
        self._db = database.connect(self._path)
        refresh(self._db, self._workspace, None)
        return job(self._db)
