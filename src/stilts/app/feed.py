"""A session's events for any number of readers, none of whom can hold it up."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator

from stilts.core import commands, events
from stilts.core.errors import StiltsError
from stilts.core.events import Event, Scope

KEPT_EVENTS = 10_000
KEPT_CHARS = 4_000_000

Request = events.ApprovalRequested | events.ConsentRequested | events.QuestionAsked


def key_of(request: Request) -> str:
    match request:
        case events.ApprovalRequested():
            return request.approval_id
        case events.ConsentRequested():
            return request.consent_id
    return request.question_id


def reply_to(
    request: Request, *, allow: bool, reason: str = "", scope: Scope = "once"
) -> commands.Command:
    """A yes or a no to any request. To a question, no is no answer."""
    key = key_of(request)
    match request:
        case events.ApprovalRequested():
            return commands.Approval(approval_id=key, allow=allow, reason=reason, scope=scope)
        case events.ConsentRequested():
            return commands.Consent(consent_id=key, allow=allow)
    return commands.Answer(question_id=key, text="yes" * allow)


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
        self.error = ""
        """Why the latest run was not done."""
        self.calling: dict[str, str] = {}
        """The agent's own tools that are running, by their calls' ids."""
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
                raise FellBehindError(self._loss(after))
            if event := self.next_after(after):
                after = event.seq
                yield event
            else:
                await self.changed()

    def next_after(self, seq: int) -> Event | None:
        """For a reader that goes on after a loss: one `error` stands for all that it missed."""
        if seq < self.oldest:
            return events.Failure(seq=self.oldest, error=self._loss(seq))
        return self._kept[seq - self.seq][0] if seq < self.seq else None

    async def lines(self, after: int, enough: int) -> tuple[bytes, int]:
        """The next events as JSON, up to about `enough` bytes, and the last one's `seq`.

        It waits for the first, so it gives none only once the session has closed.
        """
        while after == self.seq and not self.is_closed:
            await self.changed()
        data = bytearray()
        while len(data) < enough and (event := self.next_after(after)):
            data += f"{event.to_json()}\n".encode()
            after = event.seq
        return bytes(data), after

    def close(self) -> None:
        self.is_closed = True
        self._wake()

    def _loss(self, after: int) -> str:
        return f"Events {after + 1} to {self.oldest} were not read in time."

    def _wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    def _note(self, event: Event) -> None:
        match event:
            case events.RunStarted():
                self.run, self.error = event, ""
            case events.Failure() if self.run:
                self.error = event.error
            case events.RunFinished():
                self.run, self.finished = None, event
            case events.ToolStarted() if event.agent == (self.run.agent if self.run else ""):
                self.calling[event.tool_call_id] = event.tool_name
            case events.ToolFinished():
                self.calling.pop(event.tool_call_id, None)
            case events.ApprovalRequested() | events.ConsentRequested() | events.QuestionAsked():
                self.waiting[key_of(event)] = event
            case _ if key := events.settled_by(event):
                self.waiting.pop(key, None)


def _size(event: Event) -> int:
    """Roughly. An event that holds a conversation or a call's arguments has to be measured."""
    values = vars(event).values()
    return sum(len(str(value)) for value in values if isinstance(value, str | list | dict))
