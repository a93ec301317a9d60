"""A session's events for any number of readers, none of whom can hold it up."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator

from stilts.core import events
from stilts.core.errors import StiltsError
from stilts.core.events import Event

KEPT_EVENTS = 10_000
KEPT_CHARS = 4_000_000

Request = events.ApprovalRequested | events.ConsentRequested | events.QuestionAsked


class FellBehindError(StiltsError):
    """The events that a reader has yet to take are gone. The log still has what was said."""


class Feed:
    """An event sink. It keeps the latest events, and what a late reader needs beside the log."""

    def __init__(self) -> None:
        self.seq = 0
        self.is_closed = False
        self.waiting: dict[str, Request] = {}
        """Approvals, consents and questions that have no answer yet, by id."""
        self.run: events.RunStarted | None = None
        self.finished: events.RunFinished | None = None
        self.calling: dict[str, str] = {}
        """The tools that are running, by their calls' ids."""
        self._kept: deque[tuple[Event, int]] = deque()
        self._chars = 0
        self._changed = asyncio.Event()

    def __call__(self, event: Event) -> None:
        self.seq = event.seq
        self._note(event)
        self._kept.append((event, size := _size(event)))
        self._chars += size
        while len(self._kept) > KEPT_EVENTS or (self._chars > KEPT_CHARS and len(self._kept) > 1):
            self._chars -= self._kept.popleft()[1]
        self._wake()

    @property
    def state(self) -> str:
        if self.waiting:
            return f"waiting: {next(iter(self.waiting))}"
        if self.calling:
            return f"calling: {next(reversed(self.calling.values()))}"
        return "thinking" if self.run else "idle"

    @property
    def oldest(self) -> int:
        """The lowest `after` that `follow` can still serve."""
        return self.seq - len(self._kept)

    def latest(self) -> list[Event]:
        """Those that are still kept."""
        return [event for event, _ in self._kept]

    async def changed(self) -> None:
        """Wait for the next event, or for the end."""
        if not self.is_closed:
            await self._changed.wait()

    async def follow(self, after: int) -> AsyncIterator[Event]:
        """Each event whose `seq` is higher, until the session closes."""
        while after < self.seq or not self.is_closed:
            if after < self.oldest:
                raise FellBehindError(f"Events {after + 1} to {self.oldest} were not read in time.")
            if after < self.seq:
                after += 1
                yield self._kept[after - self.seq - 1][0]
            else:
                await self.changed()

    def close(self) -> None:
        self.is_closed = True
        self._wake()

    def _wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    def _note(self, event: Event) -> None:
        match event:
            case events.RunStarted():
                self.run = event
            case events.RunFinished():
                self.run, self.finished = None, event
            case events.ToolStarted():
                self.calling[event.tool_call_id] = event.tool_name
            case events.ToolFinished():
                self.calling.pop(event.tool_call_id, None)
            case (
                events.ApprovalRequested(approval_id=key)
                | events.ConsentRequested(consent_id=key)
                | events.QuestionAsked(question_id=key)
            ):
                self.waiting[key] = event
            case (
                events.ApprovalDecided(approval_id=key)
                | events.ConsentDecided(consent_id=key)
                | events.QuestionAnswered(question_id=key)
            ):
                self.waiting.pop(key, None)


def _size(event: Event) -> int:
    """Roughly: a tool's details are about as long as its text."""
    return sum(len(value) for value in vars(event).values() if isinstance(value, str))
