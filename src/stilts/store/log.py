"""A session's append-only log.

Each entry names its parent, so the conversation is the path from the newest entry back to the
root, and going back in time is a new branch rather than a deletion.
"""

import json
import time
from dataclasses import dataclass
from typing import Literal

from stilts.core.commands import Prompt
from stilts.core.errors import StiltsError
from stilts.core.events import RunStatus, ToolStatus
from stilts.core.messages import Frozen, Message, ToolCall
from stilts.core.model import Usage
from stilts.store.database import Database


class Evidence(Frozen):
    """A call and what came of it, whoever made it."""

    call: ToolCall
    status: ToolStatus
    text: str
    """Whole, where the model was shown less."""
    ran_command: bool = False
    changed_files: bool = False


class RunEnd(Frozen):
    status: RunStatus
    usage: Usage
    changed: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    prefill_seconds: float = 0
    decode_seconds: float = 0
    held: Prompt | None = None
    """The request, if it was stopped for want of room. `/continue` takes it up."""
    sources: tuple[str, ...] = ()
    error: str = ""
    notices: tuple[str, ...] = ()
    seconds: float = 0
    thinking_seconds: tuple[float, ...] = ()
    """Of each stretch of thinking."""
    window: int = 0
    counted: int = 0
    """The tokens that the window held at the end, if the server counted them."""
    snapshot: str = ""
    """What undo knows the run's changes by."""

    @property
    def tokens_per_second(self) -> float:
        """0 if that is not known."""
        return self.usage.output_tokens / self.decode_seconds if self.decode_seconds else 0


class Note(Frozen):
    """A line to keep in view, from the user or distilled by the model."""

    text: str
    distilled: bool = False
    changed: tuple[str, ...] = ()
    """Files that the user changed between turns, which outdates the checks."""
    undid: str = ""
    """The `snapshot` of the run whose changes they took back."""


class Plan(Frozen):
    text: str = ""
    """A Markdown checklist."""
    is_proposed: bool = False
    """Until it is accepted or dropped, the session only reads."""


class Attachment(Frozen):
    """A file that the user handed over. It stays until the conversation is cleared."""

    name: str
    origin: str
    """Where it was."""
    kept: str = ""
    """Where its copy is, from the home. Without one, this entry takes the attachment back."""


class WorkState(Frozen):
    """What must outlast the messages that it came from. Each list is oldest first."""

    requests: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    findings: tuple[str, ...] = ()
    error: str = ""
    """Of the latest call, if that failed."""
    summary: str = ""


class Reset(Frozen):
    """From here on, the model is sent `messages` in place of all earlier ones."""

    why: Literal["compaction", "rebase", "clear", "wipe"]
    messages: tuple[Message, ...] = ()
    state: WorkState = WorkState()


class Branch(Frozen):
    """The user went on from its parent. As the newest entry, it makes that choice last."""

    why: Literal["switch", "delete"]


Body = Message | Evidence | RunEnd | Note | Plan | Attachment | Reset | Branch

_KINDS: dict[str, type[Body]] = {
    "message": Message,
    "evidence": Evidence,
    "run_end": RunEnd,
    "note": Note,
    "plan": Plan,
    "attachment": Attachment,
    "reset": Reset,
    "branch": Branch,
}
_KIND_OF = {body: kind for kind, body in _KINDS.items()}

_PATH = """
    WITH RECURSIVE path AS (
        SELECT * FROM entries
        WHERE id = coalesce(?, (SELECT max(id) FROM entries WHERE session = ? AND agent = ?))
        UNION ALL
        SELECT entries.* FROM entries JOIN path ON entries.id = path.parent
    )
    SELECT id, kind, body FROM path ORDER BY id
"""
_TREE = """
    SELECT id, parent,
        kind = 'message' AND json_extract(body, '$.role') = 'user'
            AND NOT json_extract(body, '$.from_harness'),
        kind = 'run_end',
        kind = 'branch' AND json_extract(body, '$.why') = 'delete'
    FROM entries WHERE session = ? AND agent = ? ORDER BY id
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
        self._load(None)

    @property
    def model(self) -> tuple[str, str]:
        """The model that the session uses now, and its URL. Both are empty until one is opened."""
        query = "SELECT model, url FROM sessions WHERE id = ?"
        [(model, url)] = self._database.rows(query, self._owner[0])
        return model, url

    @property
    def session_id(self) -> str:
        return self._owner[0]

    def of_agent(self, agent: str) -> "Log":
        return Log(self._database, self.session_id, agent)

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
        self._take(Entry(entry_id, body.model_validate_json(stored)))
        return self.entries[-1]

    def add_evidence(self, evidence: Evidence) -> int:
        self.append(evidence)
        return len(self.evidence)

    def branch_before(self, entry: Entry) -> None:
        """Go on from before this entry, with the user's notes. The old branch stays stored."""
        fork = self.entries.index(entry)
        dropped = [each.body for each in self.entries[fork:]]
        self._replay(self.entries[:fork])
        for body in dropped:
            if isinstance(body, Note) and not body.distilled:
                self.append(body)

    def leave_out(self, first: Entry, last: Entry) -> None:
        """Go on without what was said in these entries: those after them join a new branch."""
        start, end = self.entries.index(first), self.entries.index(last) + 1
        within, after = self.entries[start:end], self.entries[end:]
        self._replay(self.entries[:start])
        self.append(Branch(why="delete"))
        # Evidence is cited by its number, so it stays.
        for body in (entry.body for entry in within):
            if isinstance(body, Evidence) or (isinstance(body, Note) and not body.distilled):
                self.append(body)
        for body in (entry.body for entry in after):
            if isinstance(body, RunEnd):
                self.append(body.model_copy(update={"counted": 0}))
            elif not (isinstance(body, Reset) and body.why == "compaction"):  # It would quote them.
                self.append(body)

    def versions(self) -> dict[int, list[int]]:
        """For the first entry of each turn on any branch, those of all the turns in its place."""
        place: dict[int | None, int] = {None: 0}
        prompts = set[int]()
        turns: dict[int, list[int]] = {}
        for each, parent, is_prompt, is_end, is_gap in self._database.rows(_TREE, *self._owner):
            # Of a prompt that did not fit, only the end of its run is left.
            if is_prompt or (is_end and place[parent] not in prompts):
                turns.setdefault(place[parent], []).append(each)
            prompts.update([each] * is_prompt)
            place[each] = each if is_prompt or is_end or is_gap else place[parent]
        return {each: rivals for rivals in turns.values() for each in rivals}

    def switch_to(self, entry_id: int) -> None:
        """Go on with the branch on which this entry was last used."""
        branch = {entry_id}
        for each, parent, *_ in self._database.rows(_TREE, *self._owner):
            if parent in branch:
                branch.add(each)
        self._load(max(branch))
        self.append(Branch(why="switch"))

    def _load(self, head: int | None) -> None:
        """The path to this entry, or else to the newest."""
        rows = self._database.rows(_PATH, head, *self._owner)
        try:
            entries = [Entry(n, _KINDS[kind].model_validate_json(body)) for n, kind, body in rows]
        except (KeyError, ValueError):
            raise StiltsError(
                f"Session {self.session_id} in {self._database.path} has a damaged entry. Restore"
                " a backup, or delete that session. The others are not affected."
            ) from None
        self._replay(entries)

    def _replay(self, entries: list[Entry]) -> None:
        """The views are kept up as entries come, so that a step costs no more in a long session."""
        self.entries: list[Entry] = []
        self.transcript: list[Message] = []
        """All that was said since the session was last cleared."""
        self.messages: list[Message] = []
        """What the model is sent, after the system prompt."""
        self.system = ""
        """The user's own system prompt, if they have set one."""
        self.evidence: list[Evidence] = []
        """The first is E1."""
        self.plan = Plan()
        self.attachments: dict[str, Attachment] = {}
        self.carried = WorkState()
        self.recent: list[Body] = []
        """What has come since the reset that left `carried`."""
        for entry in entries:
            self._take(entry)

    def _take(self, entry: Entry) -> None:
        self.entries.append(entry)
        self.recent.append(body := entry.body)
        match body:
            case Message(role="system"):
                self.system = body.text
            case Message():
                self.transcript.append(body)
                self.messages.append(body)
            case Evidence():
                self.evidence.append(body)
            case Plan():
                self.plan = body
            case Attachment():
                self.attachments.pop(body.name, None)
                self.attachments |= {body.name: body} if body.kept else {}
            case Reset():
                self.messages, self.carried, self.recent = list(body.messages), body.state, []
                if body.why in ("clear", "wipe"):
                    self.transcript, self.attachments = [], {}
                if body.why == "wipe":
                    self.evidence = []
