"""One SQLite file, brought up to date by numbered migrations."""

import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from stilts.core.errors import MAKE_ROOM, MAKE_WRITABLE, StoreError, cause_and_remedy
from stilts.store.versions import newer

# A released migration never changes: the store's version is the number of those applied.
# A change to the JSON in `entries` or `remembered` that an older release would misread needs one
# too, if only an empty one.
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
_UNWRITABLE = (
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_CANTOPEN,
)


class Database:
    """The session store, unless it is given another's migrations and name.

    On a disk that is full or read-only it can still be read, and is written once that is mended.
    """

    def __init__(
        self,
        path: Path,
        migrations: Sequence[Sequence[str]] | None = None,
        name: str = "session store",
    ) -> None:
        self.path = path
        self._migrations = migrations or MIGRATIONS
        self._name = name
        self._functions: dict[str, Callable[..., Any]] = {}
        self._obstacle: sqlite3.Error | None = None
        """Why it is open only for reading, if it is."""
        with self._explained():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not path.exists():
                path.touch(mode=0o600)
            self._connect()
            if self._version(self._connection) < len(self._migrations):
                self._migrate()

    def rows(self, sql: str, *values: object) -> list[Any]:
        with self._explained():
            self._try_again()
            return self._connection.execute(sql, values).fetchall()

    def define(self, name: str, function: Callable[..., Any]) -> None:
        """Let queries call a function."""
        self._functions[name] = function
        self._connection.create_function(name, -1, function, deterministic=True)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._explained():
            self._try_again()
            if self._obstacle:
                raise self._obstacle
            with self._connection:
                self._connection.execute("BEGIN IMMEDIATE")
                self._version(self._connection)  # A newer release may have migrated it meanwhile.
                yield

    def close(self) -> None:
        self._connection.close()

    def _connect(self) -> None:
        try:
            self._connection, self._obstacle = self._open("mode=rw", _use_write_ahead_log), None
        except sqlite3.OperationalError as error:
            # Even a reader makes files beside it. It can do without, if no change waits in them.
            log = Path(f"{self.path}-wal")
            if _code(error) not in _UNWRITABLE or (log.exists() and log.stat().st_size):
                raise
            self._connection, self._obstacle = self._open("immutable=1", lambda _: None), error
        for name, function in self._functions.items():
            self.define(name, function)

    def _open(self, how: str, prepare: Callable[[sqlite3.Connection], None]) -> sqlite3.Connection:
        address = f"file:{quote(bytes(self.path), safe='')}?{how}"
        connection = sqlite3.connect(address, timeout=_BUSY_SECONDS, isolation_level=None, uri=True)
        try:
            self._version(connection)  # First, so that nothing is written to a newer one.
            prepare(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _try_again(self) -> None:
        if self._obstacle:
            earlier = self._connection
            self._connect()
            earlier.close()

    def _version(self, connection: sqlite3.Connection) -> int:
        [(version,)] = connection.execute("PRAGMA user_version")
        if version > len(self._migrations):
            raise newer(self.path)
        return int(version)

    def _migrate(self) -> None:
        with self.transaction():
            # Read again: another process may have held the lock first.
            for migration in self._migrations[self._version(self._connection) :]:
                for statement in migration:
                    self.rows(statement)
            self.rows(f"PRAGMA user_version = {len(self._migrations)}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._failure(cause_and_remedy(error)) from None
        except sqlite3.Error as error:
            is_refused = _code(error) == sqlite3.SQLITE_READONLY
            raise self._failure(_diagnosis((is_refused and self._obstacle) or error)) from None

    def _failure(self, why: str) -> StoreError:
        return StoreError(f"Cannot use the {self._name} {self.path}: {why}")


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA secure_delete = ON")
    # When two processes make this switch at once, SQLite fails one without waiting.
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _code(error: sqlite3.Error) -> int:
    """Without the detail that SQLite adds in the higher bits."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _diagnosis(error: sqlite3.Error) -> str:
    code = _code(error)
    if code == sqlite3.SQLITE_FULL or getattr(error, "sqlite_errorname", "").endswith("SHMSIZE"):
        return f"No space left on device. {MAKE_ROOM}"
    if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
        return f"It or its folder is read-only. {MAKE_WRITABLE}"
    if code == sqlite3.SQLITE_IOERR:
        return f"{error}. Check the disk, its free space and your quota."
    if code == sqlite3.SQLITE_BUSY:
        return f"Another program has held it for {_BUSY_SECONDS} s. End that, and try again."
    return (
        f"{error}. It is left as it is. Restore a backup, or move the damaged file aside to start"
        " anew: `sqlite3 FILE .recover` prints what can still be read."
    )
