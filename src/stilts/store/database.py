"""One SQLite file, brought up to date by numbered migrations."""

import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from stilts.core.errors import StiltsError

# A released migration never changes: the store's version is the number of those applied.
MIGRATIONS = (
    (
        """CREATE TABLE sessions (
            id TEXT PRIMARY KEY,
            name TEXT NOT NULL,
            workspace TEXT NOT NULL,
            model TEXT NOT NULL,
            url TEXT NOT NULL,
            created REAL NOT NULL,
            updated REAL NOT NULL
        )""",
        "CREATE INDEX sessions_by_age ON sessions (updated)",
        """CREATE TABLE entries (
            id INTEGER PRIMARY KEY,
            session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
            agent TEXT NOT NULL,
            parent INTEGER,
            kind TEXT NOT NULL,
            body TEXT NOT NULL,
            created REAL NOT NULL
        )""",
        "CREATE INDEX entries_by_agent ON entries (session, agent)",
        "CREATE TABLE remembered (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
    ),
)

_BUSY_SECONDS = 30


class Database:
    """The session store, unless it is given another's migrations and name."""

    def __init__(
        self,
        path: Path,
        migrations: Sequence[Sequence[str]] | None = None,
        name: str = "session store",
    ) -> None:
        self.path = path
        self._migrations = migrations or MIGRATIONS
        self._name = name
        with self._explained():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)
            self._connection = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)
            self._use_write_ahead_log()
            self._connection.execute("PRAGMA foreign_keys = ON")
            self._connection.execute("PRAGMA secure_delete = ON")
        if self._version() != len(self._migrations):
            self._migrate()

    def rows(self, sql: str, *values: object) -> list[Any]:
        with self._explained():
            return self._connection.execute(sql, values).fetchall()

    def define(self, name: str, function: Callable[..., Any]) -> None:
        """Let queries call a function."""
        self._connection.create_function(name, -1, function, deterministic=True)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._explained(), self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield

    def close(self) -> None:
        self._connection.close()

    def _use_write_ahead_log(self) -> None:
        # When two processes make this switch at once, SQLite fails one without waiting.
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                self._connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _version(self) -> int:
        return int(self.rows("PRAGMA user_version")[0][0])

    def _migrate(self) -> None:
        with self.transaction():
            version = self._version()  # Again: another process may have held the lock first.
            if version > len(self._migrations):
                raise StiltsError(f"{self.path} was written by a newer Stilts. Upgrade to open it.")
            for migration in self._migrations[version:]:
                for statement in migration:
                    self.rows(statement)
            self.rows(f"PRAGMA user_version = {len(self._migrations)}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise StiltsError(
                f"Cannot use the {self._name} {self.path}: {error}. Check the disk's space and"
                " permissions, move a damaged file aside, or set STILTS_HOME to another folder."
            ) from None
