"""A chat as it stands: its log, and on top of that whatever is happening now."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from stilts.agent.context.window import Window
from stilts.app.chats.acting import history_of
from stilts.app.chats.desk import Desk
from stilts.app.chats.live import Aside, Live, Readout
from stilts.app.chats.options import ChatOptions
from stilts.app.chats.turns import Span, Turn, spans
from stilts.core.errors import StiltsError
from stilts.core.events import Wire
from stilts.core.model import Request
from stilts.store.log import Log, Note, RunEnd
from stilts.store.sessions import SessionInfo


class Summary(Wire):
    id: str
    title: str
    pinned: bool
    workspace: str
    model: str
    url: str
    updated: float
    state: str = Field(description="idle, thinking, calling: TOOL or waiting: ID.")


class Context(Wire):
    used: int
    size: int = Field(description="0 until a model has been opened.")
    counted: bool = Field(description="By the model's server. Otherwise `used` is an estimate.")


class Chat(Summary):
    options: ChatOptions
    turns: list[Turn]
    earlier: int = Field(description="How many turns come before these.")
    context: Context
    plan: str = ""
    readout: Readout | None = None
    waiting: list[dict[str, Any]] = Field(default=[], description="Events that need an answer.")
    asides: tuple[Aside, ...] = ()


def summary(desk: Desk, info: SessionInfo, pinned: bool) -> Summary:
    hosted = desk.hub.sessions.get(info.id)
    return Summary(
        id=info.id,
        title=desk.store.title(info),
        pinned=pinned,
        workspace=info.workspace,
        model=info.model,
        url=info.url,
        updated=info.updated,
        state=hosted.feed.state if hosted else "idle",
    )


@dataclass(frozen=True)
class _Past:
    version: object
    log: Log
    turns: list[Turn]
    earlier: int
    is_open: bool
    """The last turn has not ended."""
    context: Context


class Viewer:
    """Looks at one chat again and again, and goes through its log only when that has changed."""

    def __init__(self, desk: Desk, chat_id: str, most_turns: int | None = None) -> None:
        self._desk = desk
        self._id = chat_id
        self._most_turns = most_turns
        self._past: _Past | None = None
        self._marked: object = None
        self._marks: dict[int, dict[str, bool]] = {}

    async def look(self) -> Chat:
        desk = self._desk
        marks = await self._undo_marks(desk.find(self._id))
        # Nothing is awaited from here on, so the log and the live part are of one moment.
        info, live = desk.find(self._id), desk.live(self._id)
        past = self._read(info, live)
        turns = [
            turn.model_copy(update=marks[turn.id]) if turn.id in marks else turn
            for turn in past.turns
        ]
        if live and (run := live.hosted.feed.run):
            logged = turns.pop() if past.is_open else Turn(id=0, prompt=run.content)
            turns.append(live.continued(logged))
        waiting = live.hosted.feed.waiting.values() if live else ()
        return Chat(
            **dict(summary(desk, info, desk.store.is_pinned(info))),
            options=desk.options(info, past.log),
            turns=turns,
            earlier=past.earlier,
            context=past.context,
            plan=past.log.plan.text,
            readout=live.readout if live else None,
            waiting=[event.model_dump(mode="json", by_alias=True) for event in waiting],
            asides=tuple(live.asides if live else ()),
        )

    def _read(self, info: SessionInfo, live: Live | None) -> _Past:
        # A branch is in memory alone until its first entry is written.
        version = (info.updated, live, live and len(live.hosted.session.log.entries))
        if self._past and self._past.version == version:
            return self._past
        log = self._desk.log(info)
        every, versions = spans(log), log.versions()
        shown = every[-self._most_turns :] if self._most_turns else every
        thinking = live.tally.thinking_seconds if live else ()
        turns = [
            span.turn(thinking).model_copy(update={"versions": tuple(versions[span.id])})
            for span in shown
        ]
        is_open = bool(every) and not every[-1].end
        earlier = len(every) - len(shown)
        self._past = _Past(version, log, turns, earlier, is_open, _context(log, every, live))
        return self._past

    async def _undo_marks(self, info: SessionInfo) -> dict[int, dict[str, bool]]:
        """By the turn's id. Changes are undone latest first, since each rests on those before."""
        past = self._read(info, self._desk.live(info.id))
        if self._marked != past.version:
            ends = {s.end.snapshot: s.id for s in spans(past.log) if s.end and s.end.snapshot}
            notes = (entry.body for entry in past.log.entries if isinstance(entry.body, Note))
            self._marks = {ends[n.undid]: {"is_undone": True} for n in notes if n.undid in ends}
            self._marked = past.version
            with suppress(StiltsError):  # The chat can be read without its snapshots.
                history = history_of(self._desk, info) if ends else None
                kept = await asyncio.to_thread(history.of_session) if history else []
                standing = [ends[record.id] for record in kept if record.id in ends]
                self._marks |= {turn: {"can_undo": True} for turn in standing[-1:]}
        return self._marks


def _context(log: Log, turns: list[Span], live: Live | None) -> Context:
    size = next((span.end.window for span in reversed(turns) if span.end), 0)
    last = log.entries[-1].body if log.entries else None
    if isinstance(last, RunEnd) and last.counted:
        return Context(used=last.counted, size=size, counted=True)
    if live:
        setup = live.hosted.session.setup
        return Context(used=setup.window.estimate(setup.request()), size=size, counted=False)
    return Context(used=Window(size).estimate(Request(log.messages)), size=size, counted=False)
