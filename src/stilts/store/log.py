"""A session's append-only log.

Each entry names its parent, so the conversation is the path from the newest entry back to the
root, and going back in time is a new branch rather than a deletion.
"""

import json
import time
from dataclasses import dataclass

from stilts.core.events import RunStatus, ToolStatus
from stilts.core.messages import Frozen, Message, ToolCall
from stilts.core.model import Usage
from stilts.store.database import Database


class Evidence(Frozen):
    """A call and what came of it, whoever made it."""

    call: ToolCall
    status: ToolStatus
    text: str
    ran_command: bool = False
    changed_files: bool = False


class RunEnd(Frozen):
    status: RunStatus
    usage: Usage
    changed: tuple[str, ...] = ()


Body = Message | Evidence | RunEnd

_KINDS: dict[str, type[Body]] = {"message": Message, "evidence": Evidence, "run_end": RunEnd}
_KIND_OF = {body: kind for kind, body in _KINDS.items()}

_PATH_TO_NEWEST = """
    WITH RECURSIVE path AS (
        SELECT * FROM entries
        WHERE id = (SELECT max(id) FROM entries WHERE session = ? AND agent = ?)
        UNION ALL
        SELECT entries.* FROM entries JOIN path ON entries.id = path.parent
    )
    SELECT id, kind, body FROM path ORDER BY id
"""


@dataclass(frozen=True)
class Entry:
    id: int
    body: Body


class Log:
    """One agent's path through a session. An entry is on disk before `append` returns."""

    def __init__(self, database: Database, session_id: str, agent: str = "main") -> None:
        self._database = database
        self._owner = (session_id, agent)
        self.entries = [
            Entry(entry_id, _KINDS[kind].model_validate_json(body))
            for entry_id, kind, body in database.rows(_PATH_TO_NEWEST, *self._owner)
        ]

    @property
    def messages(self) -> list[Message]:
        return [entry.body for entry in self.entries if isinstance(entry.body, Message)]

    def append(self, body: Body) -> Entry:
        # A file's name or a model's escape may hold a lone surrogate, which UTF-8 cannot.
        stored = json.dumps(body.model_dump(), ensure_ascii=False).encode(errors="replace").decode()
        now = time.time()
        with self._database.transaction():
            [(entry_id,)] = self._database.rows(
                "INSERT INTO entries (session, agent, parent, kind, body, created)"
                " VALUES (?, ?, ?, ?, ?, ?) RETURNING id",
                *self._owner,
                self.entries[-1].id if self.entries else None,
                _KIND_OF[type(body)],
                stored,
                now,
            )
            self._database.rows("UPDATE sessions SET updated = ? WHERE id = ?", now, self._owner[0])
        self.entries.append(Entry(entry_id, body.model_validate_json(stored)))
        return self.entries[-1]

    def branch_before(self, entry: Entry) -> None:
        """Make the next entry a sibling of this one. The old branch stays in the store."""
        del self.entries[self.entries.index(entry) :]
