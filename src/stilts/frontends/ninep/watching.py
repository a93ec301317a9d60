"""The files of an agent whose reads wait."""

import asyncio

from stilts.app.feed import Feed
from stilts.app.hub import Hosted
from stilts.core.errors import StiltsError
from stilts.frontends.ninep.nodes import Handle, Text


class StateWait(Text):
    """It watches from the moment of opening, so a change before the read is not missed.

    Each read from the start gives the next change. Once the agent is closed, it is empty.
    """

    def __init__(self, agent: Hosted) -> None:
        super().__init__(lambda: agent.state)
        self._agent = agent
        self._change = asyncio.create_task(self._other_than(agent.state))

    async def content(self) -> str:
        change = self._change
        await asyncio.wait([change])  # A flush ends this read, and not the watching.
        state = "" if change.cancelled() else change.result()
        if state and change is self._change:
            self._change = asyncio.create_task(self._other_than(state))
        return state

    def release(self) -> None:
        self._change.cancel()

    async def _other_than(self, state: str) -> str:
        feed = self._agent.feed
        while self._agent.state == state and not feed.is_closed:
            await feed.changed()
        return "" if feed.is_closed else self._agent.state


class Result(Text):
    def __init__(self, agent: Hosted) -> None:
        super().__init__(self._answer)
        self._agent = agent

    async def content(self) -> str:
        feed = self._agent.feed
        while not (self._agent.session.is_idle or feed.is_closed):
            await feed.changed()
        return self._answer()

    def _answer(self) -> str:
        feed, said = self._agent.feed, self._agent.session.log.transcript
        if not feed.finished:
            return next((each.text for each in reversed(said) if each.role == "assistant"), "")
        if feed.error and not feed.finished.content:
            raise StiltsError(feed.error)
        return feed.finished.content if said else ""  # Or it would outlast a `clear`.


class Events(Handle):
    """A stream, from the oldest event that is kept: each read goes on where the last ended."""

    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._after = feed.oldest
        self._unread = bytearray()
        self._reading = asyncio.Lock()

    async def read(self, offset: int, count: int) -> bytes:
        async with self._reading:
            if count and not self._unread:
                lines, self._after = await self._feed.lines(self._after, count)
                self._unread += lines
            # Whole lines where they fit, for a reader that takes each read by itself.
            end = self._unread.rfind(b"\n", 0, count) + 1 or count
            data = bytes(self._unread[:end])
            del self._unread[:end]
            return data
