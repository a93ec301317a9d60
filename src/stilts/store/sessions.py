"""Finding, creating and claiming sessions."""

import json
import secrets
import time
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from stilts.core.errors import StiltsError, UsageError
from stilts.store.database import Database
from stilts.store.log import Log
from stilts.store.versions import HOME

TITLE_CHARS = 60

_KEPT_PROMPTS = 200
_LISTING = """
    SELECT sessions.*, pin.key IS NOT NULL AS pinned
    FROM sessions LEFT JOIN remembered AS pin ON pin.key = 'pin:' || id
    WHERE EXISTS (SELECT 1 FROM entries WHERE session = sessions.id) AND (
        ?1 = '' OR holds(name, ?1) OR EXISTS (
            SELECT 1 FROM entries
            WHERE session = sessions.id AND agent = 'main' AND kind = 'message'
            AND json_extract(body, '$.role') IN ('user', 'assistant')
            AND NOT json_extract(body, '$.from_harness')
            AND holds(json_extract(body, '$.parts[#-1].text'), ?1)
        )
    )
    ORDER BY pinned DESC, updated DESC LIMIT ?2 OFFSET ?3
"""
_FORGET_TYPED = """
    UPDATE remembered SET value = (
        SELECT json_group_array(typed.value) FROM json_each(remembered.value) AS typed
        WHERE NOT EXISTS (
            SELECT 1 FROM entries WHERE session = ?1 AND json_valid(body)
            AND json_extract(body, '$.role') = 'user'
            AND substr(json_extract(body, '$.parts[0].text'), -length(typed.value)) = typed.value
        )
    )
    WHERE key = 'prompts:' || ?2
"""


@dataclass(frozen=True)
class SessionInfo:
    id: str
    name: str
    workspace: str
    model: str
    url: str
    created: float
    updated: float


@dataclass(frozen=True)
class Exchange:
    session: str
    at: float
    asked: str
    answered: str = ""


class Store:
    def __init__(self, home: Path) -> None:
        HOME.check(home)
        self._database = Database(home / "sessions.db")
        HOME.mark(home)
        self._database.define("holds", lambda text, part: part in (text or "").casefold())
        self._locks = home / "locks"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def check_writable(self) -> None:
        with self._database.transaction():
            pass

    def create(self, workspace: Path, name: str = "") -> SessionInfo:
        now = time.time()
        session = SessionInfo(secrets.token_hex(6), name, str(workspace), "", "", now, now)
        self._database.rows("INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?)", *astuple(session))
        return session

    def rename(self, session: SessionInfo, name: str) -> SessionInfo:
        self._database.rows("UPDATE sessions SET name = ? WHERE id = ?", name, session.id)
        return replace(session, name=name)

    def set_model(self, session: SessionInfo, model: str, url: str) -> None:
        self._database.rows(
            "UPDATE sessions SET model = ?, url = ? WHERE id = ?", model, url, session.id
        )

    def move(self, session: SessionInfo, workspace: Path) -> None:
        query = "UPDATE sessions SET workspace = ? WHERE id = ?"
        self._database.rows(query, str(workspace), session.id)

    def pin(self, session: SessionInfo, pinned: bool) -> None:
        self._database.rows("DELETE FROM remembered WHERE key = ?", key := f"pin:{session.id}")
        if pinned:
            self.remember(key, "yes")

    def is_pinned(self, session: SessionInfo) -> bool:
        return bool(self.remembered(f"pin:{session.id}"))

    def delete(self, session: SessionInfo) -> None:
        """With its log, its prompts in the history, and whatever has a key that ends in its id."""
        with self._lock(session), self._database.transaction():
            self._database.rows(_FORGET_TYPED, session.id, session.workspace)
            self._database.rows("DELETE FROM sessions WHERE id = ?", session.id)
            self._database.rows("DELETE FROM remembered WHERE key GLOB ?", f"*[: ]{session.id}")
        self._database.rows("PRAGMA wal_checkpoint(TRUNCATE)")  # The log holds the old pages.

    def attachments(self, session: SessionInfo | None = None) -> set[str]:
        """Where the copies are, of one session on any of its branches, or of all."""
        rows = self._database.rows(
            "SELECT json_extract(body, '$.kept') FROM entries WHERE kind = 'attachment'"
            + " AND session = ?" * bool(session),
            *([session.id] if session else []),
        )
        return {kept for (kept,) in rows if kept}

    def has_called(self, session: SessionInfo, tools: Collection[str]) -> bool:
        rows = self._database.rows(
            "SELECT DISTINCT json_extract(body, '$.call.name') FROM entries"
            " WHERE session = ? AND kind = 'evidence'",
            session.id,
        )
        return any(name in tools for (name,) in rows)

    def get(self, session_id: str) -> SessionInfo | None:
        return next(iter(self._where("id = ?", session_id, limit=1)), None)

    def listing(self, words: str, limit: int, offset: int = 0) -> list[tuple[SessionInfo, bool]]:
        """Those whose name or messages hold the words, and whether each is pinned. Pinned first."""
        rows = self._database.rows(_LISTING, words.casefold(), limit, offset)
        return [(SessionInfo(*row), bool(pinned)) for *row, pinned in rows]

    def workspaces(self, limit: int) -> list[str]:
        """The folders last worked in."""
        query = "SELECT workspace FROM sessions GROUP BY 1 ORDER BY max(updated) DESC LIMIT ?"
        return [workspace for (workspace,) in self._database.rows(query, limit)]

    def recent(self, workspace: Path | None = None, limit: int = -1) -> list[SessionInfo]:
        """Newest first, without those in which nothing was said."""
        used = "EXISTS (SELECT 1 FROM entries WHERE session = sessions.id)"
        if workspace is None:
            return self._where(used, limit=limit)
        return self._where(f"{used} AND workspace = ?", str(workspace), limit=limit)

    def find(self, wanted: str) -> SessionInfo:
        """The newest session with this id or name, or the one whose id starts this way."""
        if not wanted.strip():
            raise UsageError("The session's id is empty. See `stilts sessions`.")
        if exact := self._where("? IN (id, name)", wanted, limit=1):
            return exact[0]
        found = self._where("instr(id, ?) = 1", wanted.lower(), limit=2)
        if len(found) != 1:
            amount = "More than one" if found else "No"
            raise UsageError(f"{amount} session matches {wanted!r}. See `stilts sessions`.")
        return found[0]

    def first_prompt(self, session: SessionInfo) -> str:
        """Its opening words, without reading the log."""
        rows = self._database.rows(
            "SELECT substr(json_extract(body, '$.parts[0].text'), 1, 200) FROM entries"
            " WHERE session = ? AND agent = 'main' AND json_extract(body, '$.role') = 'user'"
            " ORDER BY id LIMIT 1",
            session.id,
        )
        return rows[0][0] if rows else ""

    def exchanges(self, workspace: Path, most_messages: int = 4_000) -> list[Exchange]:
        """The start of each latest request in this folder, with the last reply to it."""
        rows = self._database.rows(
            "SELECT session, entries.created, json_extract(body, '$.role'),"
            " substr(json_extract(body, '$.parts[#-1].text'), 1, 2000)"
            " FROM entries JOIN sessions ON sessions.id = session"
            " WHERE workspace = ? AND agent = 'main' AND kind = 'message'"
            " AND json_extract(body, '$.role') IN ('user', 'assistant')"
            " AND json_extract(body, '$.parts[#-1].type') = 'text'"
            " AND NOT json_extract(body, '$.from_harness') ORDER BY entries.id DESC LIMIT ?",
            str(workspace),
            most_messages,
        )
        found, replies = [], dict[str, str]()
        for session, at, role, text in rows:
            if role == "user":
                found.append(Exchange(session, at, text, replies.pop(session, "")))
            else:
                replies.setdefault(session, text)
        return found

    def title(self, session: SessionInfo) -> str:
        return " ".join((session.name or self.first_prompt(session)[:TITLE_CHARS]).split())

    def read(self, session: SessionInfo) -> Log:
        """The log as it stands, for following a session that another process may be running."""
        return Log(self._database, session.id)

    @contextmanager
    def claim(self, session: SessionInfo) -> Iterator[Log]:
        """The log, for the one process that runs the session. A crash frees the claim."""
        with self._lock(session):
            yield self.read(session)

    def remember(self, key: str, value: str) -> None:
        self._database.rows("REPLACE INTO remembered VALUES (?, ?)", key, value)

    def remembered(self, key: str) -> str:
        rows = self._database.rows("SELECT value FROM remembered WHERE key = ?", key)
        return rows[0][0] if rows else ""

    def typed(self, workspace: Path) -> list[str]:
        """The history of prompts in a folder, oldest first."""
        return list(json.loads(self.remembered(f"prompts:{workspace}") or "[]"))

    def keep_typed(self, workspace: Path, text: str) -> None:
        with self._database.transaction():
            kept = [*(each for each in self.typed(workspace) if each != text), text]
            self.remember(f"prompts:{workspace}", json.dumps(kept[-_KEPT_PROMPTS:]))

    def _lock(self, session: SessionInfo) -> AbstractContextManager[object]:
        try:
            return FileLock(self._locks / f"{session.id}.lock").acquire(blocking=False)
        except Timeout:
            raise StiltsError(
                f"Session {session.id} is open in another process. End it there with /exit, or"
                f" `stilts 9p rm session/{session.id}` if it is served, or start anew."
            ) from None

    def _where(self, condition: str, *values: object, limit: int) -> list[SessionInfo]:
        query = f"SELECT * FROM sessions WHERE {condition} ORDER BY updated DESC LIMIT ?"
        return [SessionInfo(*row) for row in self._database.rows(query, *values, limit)]
