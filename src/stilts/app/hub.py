"""The sessions that one process has open, shared by all of its front ends."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from typing import Self

from stilts.agent.children import Child
from stilts.agent.session import Session
from stilts.app.feed import Feed, Request
from stilts.app.home import home
from stilts.app.wiring import Launch, open_session
from stilts.core.events import Event
from stilts.store.sessions import Store


@dataclass(frozen=True, eq=False)
class Hosted:
    session: Session
    feed: Feed
    children: "list[Hosted]" = field(default_factory=list)
    """Its child agents that are alive, each with a feed of its own."""

    @property
    def id(self) -> str:
        return self.session.info.id

    @property
    def agent(self) -> str:
        return self.session.name if isinstance(self.session, Child) else "main"

    @property
    def waiting(self) -> dict[str, Request]:
        """What holds this agent up. A child that the user made does not hold up its parent."""
        apart = {child.name for child in self.session.children.created} - {self.agent}
        return {key: asked for key, asked in self.feed.waiting.items() if asked.agent not in apart}

    @property
    def state(self) -> str:
        """This agent's own, where the feed's is the whole session's. Queued work counts."""
        if waiting := self.waiting:
            return f"waiting: {next(iter(waiting))}"
        if self.feed.calling:
            return f"calling: {next(reversed(self.feed.calling.values()))}"
        return "idle" if self.session.is_idle else "thinking"

    async def until_idle(self, after: int) -> AsyncIterator[Event]:
        """Each event whose `seq` is higher, until all that was sent has been done."""
        while True:
            if event := self.feed.next_after(after):
                after = event.seq
                yield event
            elif self.session.is_idle or self.feed.is_closed:
                return
            else:
                await self.feed.changed()

    def host(self, child: Child) -> None:
        self.children.append(hosted := Hosted(child, Feed()))
        child.events.subscribe(hosted.feed)
        child.at_close.callback(hosted.feed.close)
        child.at_close.callback(self.children.remove, hosted)


class Hub:
    def __init__(self, launch: Launch, flags: Mapping[str, object] | None = None) -> None:
        """Each session starts from these, which are what the command line asked for."""
        self.launch = launch
        self.flags = dict(flags or {})
        self.store = Store(launch.state or home())
        self.sessions: dict[str, Hosted] = {}
        self.greeters: list[Callable[[Hosted], None]] = []
        """Each is given every session as it opens, whichever front end opened it."""
        self._closers: dict[str, AsyncExitStack] = {}
        self._changing = asyncio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        with self.store:
            for session_id in list(self.sessions):
                await self.close(session_id)

    async def open(self, launch: Launch | None = None, **flags: object) -> Hosted:
        """A new session, or the one that `launch` resumes. One that is open is given as it is."""
        launch = launch or self.launch
        async with self._changing:
            if launch.resume_id and (hosted := self._open_one(launch.resume_id)):
                return hosted
            stack, feed = AsyncExitStack(), Feed()
            stack.callback(feed.close)
            opening = open_session(launch, feed, **self.flags | flags)
            hosted = Hosted(await stack.enter_async_context(opening), feed)
            hosted.session.children.on_birth = hosted.host
            stack.push_async_callback(hosted.session.children.aclose)
            self.sessions[hosted.id], self._closers[hosted.id] = hosted, stack
            for greet in self.greeters:
                greet(hosted)
            return hosted

    async def resume(self, wanted: str, **flags: object) -> Hosted:
        """By id or name, in the session's own folder."""
        launch = replace(self.launch, resume_id=wanted, directory=None, name=None)
        return await self.open(replace(launch, allow_cloud=False, attach=()), **flags)

    async def close(self, session_id: str) -> None:
        """Its log stays, and another process may now resume it."""
        async with self._changing:
            if self.sessions.pop(session_id, None):
                await self._closers.pop(session_id).aclose()

    def _open_one(self, wanted: str) -> Hosted | None:
        return self.sessions.get(self.store.find(wanted).id)
