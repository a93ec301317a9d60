"""The app's one way to its session: commands go in, and events come out."""

import asyncio
import importlib
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stilts.core import events
from stilts.core.commands import Command
from stilts.core.errors import StiltsError
from stilts.frontends.cli.options import session_from

if TYPE_CHECKING:
    from stilts.agent.session import Session

Opener = Callable[[dict[str, Any], events.Emit], AbstractAsyncContextManager["Session"]]
Arrival = tuple[events.Event, float]

PACED = (events.MessageDelta, events.ThinkingStreamed, events.PrefillProgress, events.Progress)
"""These come in floods, so they are drawn a batch at a time."""

_FOR_THE_FIRST_SESSION = {"resume", "resume_id", "name", "directory", "allow_cloud", "attach"}
_SHARE_OF_A_CORE = 0.07
_SHORTEST_FRAME, _LONGEST_FRAME = 0.08, 0.5


class Link:
    def __init__(self, options: dict[str, Any], opener: Opener = session_from) -> None:
        self.is_open = asyncio.Event()
        self.watchers: list[events.Emit] = []
        """Each is given every event at once."""
        self._options = options | {"asks_consent": True}
        self._opener = opener
        self._stack = AsyncExitStack()
        self._arrivals: list[Arrival] = []
        self._arrived, self._is_urgent = asyncio.Event(), asyncio.Event()

    @property
    def root(self) -> Path:
        return self.overview.root

    async def open(self) -> None:
        """The rest of Stilts is imported only now, so that the first frame need not wait."""
        for module in (
            "stilts.app.overview",
            "stilts.app.wiring",
            f"{__package__}.drawing.markdown",
        ):
            await asyncio.to_thread(importlib.import_module, module)
        await self._open(self._options)

    async def change(self, resume_id: str = "") -> None:
        """To that session, or a new one. The old one is closed only once the other is open."""
        if resume_id != self._session.info.id:
            kept = {k: v for k, v in self._options.items() if k not in _FOR_THE_FIRST_SESSION}
            await self._open(
                kept | ({"resume_id": resume_id} if resume_id else {"directory": self.root})
            )

    def send(self, command: Command) -> None:
        if self.is_open.is_set():
            self._session.send(command)

    async def command(self, text: str) -> events.CommandFinished:
        await self.is_open.wait()
        return await self._session.command(text)

    async def look(self, text: str) -> str:
        """A slash command's output, which is not published."""
        await self.is_open.wait()
        finished = await self._session.slash(self._session, text)
        if finished.status != "done":
            raise StiltsError(finished.content or "It was stopped.")
        return finished.content

    async def machine(self) -> str:
        await self.is_open.wait()
        return await self.overview.machine()

    @property
    def is_busy(self) -> bool:
        return self.is_open.is_set() and not self._session.is_idle

    async def batches(self) -> AsyncIterator[list[Arrival]]:
        """The more that drawing costs, the less often it is done: the model needs the cores."""
        while await self._arrived.wait():
            batch, self._arrivals = self._arrivals, []
            self._arrived.clear()
            self._is_urgent.clear()
            began = time.thread_time()
            yield batch
            await self._rest(_SHORTEST_FRAME)
            earned = (time.thread_time() - began) / _SHARE_OF_A_CORE
            await self._rest(min(earned, _LONGEST_FRAME) - _SHORTEST_FRAME)

    async def aclose(self) -> None:
        await self._stack.aclose()

    async def _rest(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(max(seconds, 0)):
                await self._is_urgent.wait()

    async def _open(self, options: dict[str, Any]) -> None:
        from stilts.app.overview import Overview

        stack, early = AsyncExitStack(), list[events.Event]()

        def sink(event: events.Event) -> None:
            deliver = self._take if stack is self._stack else early.append
            deliver(event)

        session = await stack.enter_async_context(self._opener(options, sink))
        old, self._stack, self._session = self._stack, stack, session
        self.overview = Overview(session)
        for event in early:
            self._take(event)
        self.is_open.set()
        await old.aclose()

    def _take(self, event: events.Event) -> None:
        self._arrivals.append((event, time.monotonic()))
        self._arrived.set()
        for watcher in self.watchers:
            watcher(event)
        if not isinstance(event, PACED):
            self._is_urgent.set()
