"""Stilts for a Python program. The package's top level gives these names."""

import asyncio
import inspect
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from stilts.app.config import check_settings
from stilts.app.feed import Request, key_of, reply_to
from stilts.app.hub import Hosted, Hub
from stilts.app.plugins import Playbook, Steps, playbook
from stilts.app.wiring import Launch
from stilts.core import commands, events
from stilts.core.errors import UsageError
from stilts.core.tool import Effect
from stilts.tools.catalog import Catalog
from stilts.tools.extensions.plugins import tool
from stilts.tools.tool import Tool

Approver = Callable[[events.ApprovalRequested], bool | Awaitable[bool]]
Function = TypeVar("Function", bound=Callable[..., Any] | Tool)
Playable = TypeVar("Playable", bound=Steps | Playbook)
StrPath = str | PathLike[str]

_NOBODY = "It needs approval, and the program has no approver."


@dataclass(frozen=True)
class Result:
    """How a run ended. Sources, changes and checks come from the record, not from the model."""

    text: str
    status: events.RunStatus
    error: str
    sources: tuple[str, ...]
    changed: tuple[str, ...]
    checks: tuple[str, ...]
    usage: events.WireUsage

    @property
    def ok(self) -> bool:
        return self.status == "done"

    def __str__(self) -> str:
        return self.text or self.error


class Session:
    """One conversation, from `open_session`."""

    def __init__(self, hosted: Hosted, approver: Approver | None) -> None:
        self._hosted = hosted
        self._approver = approver
        self._seen = 0
        self._asking = asyncio.Lock()

    @property
    def id(self) -> str:
        """For `resume`, or for `stilts ask --resume-id`."""
        return self._hosted.id

    async def ask(self, text: str, *attach: StrPath, material: str = "") -> Result:
        """Run a turn. A run that fails is a result, and raises nothing."""
        async with aclosing(self.stream(text, *attach, material=material)) as stream:
            ends = [event async for event in stream if isinstance(event, events.RunFinished)]
        if not ends:
            raise UsageError("The session was closed before the run ended.")
        end = ends[-1]
        record = (tuple(end.sources), tuple(end.changed), tuple(end.checks))
        return Result(end.content, end.status, self._hosted.feed.error, *record, end.usage)

    async def stream(
        self, text: str, *attach: StrPath, material: str = ""
    ) -> AsyncGenerator[events.Event, None]:
        """Run a turn, and give its events. Closing this early cancels the run."""
        if not text.strip():
            raise UsageError("The prompt is empty.")
        paths = tuple(str(Path(path)) for path in attach)
        prompt = commands.Prompt(text=text, material=material, attachments=paths)
        session, feed = self._hosted.session, self._hosted.feed
        if feed.is_closed:
            raise UsageError("The session is closed. Ask within its `async with`.")
        async with self._asking:
            session.send(prompt)
            try:
                async for event in self._hosted.until_idle(self._seen):
                    self._seen = event.seq
                    yield event
                    if isinstance(event, Request):
                        await self._answer(event)
            finally:
                if not session.is_idle:
                    session.send(commands.Cancel())
                    await session.settle()
                self._seen = feed.seq

    def send(self, command: commands.Command) -> None:
        """Any command of the event protocol, such as a `Steer` from within `stream`."""
        self._hosted.session.send(command)

    def add_tool(self, function: Function, effect: Effect | str = Effect.READ) -> Function:
        """Its signature is the schema, and its docstring the description. Also a decorator."""
        added = function if isinstance(function, Tool) else tool(effect)(function)
        catalog = self._catalog
        if any(added.name in (each.name, *each.aliases) for each in catalog.known):
            raise UsageError(f"There is already a tool called {added.name}. Rename the function.")
        self._extend(replace(catalog, known=[*catalog.known, added]).with_pinned(added))
        return function

    def add_playbook(self, function: Playable) -> Playable:
        """Guided mode chooses it by its docstring. Also a decorator."""
        added = function if isinstance(function, Playbook) else playbook(function)
        playbooks = {**self._catalog.extensions.playbooks, added.name: added.function}
        self._extend(self._catalog, playbooks=playbooks)
        return function

    @property
    def _catalog(self) -> Catalog:
        return self._hosted.session.setup.toolbox.catalog

    def _extend(self, catalog: Catalog, **extensions: Any) -> None:
        setup = self._hosted.session.setup
        extended = replace(catalog.extensions, enabled=True, **extensions)
        setup.toolbox = replace(setup.toolbox, catalog=replace(catalog, extensions=extended))

    async def _answer(self, request: Request) -> None:
        await asyncio.sleep(0)  # The program may just have answered it with `send`.
        if key_of(request) not in self._hosted.feed.waiting:
            return
        if self._approver and isinstance(request, events.ApprovalRequested):
            verdict = self._approver(request)
            allow = await verdict if inspect.isawaitable(verdict) else verdict
            self.send(reply_to(request, allow=bool(allow)))
        else:
            self.send(reply_to(request, allow=False, reason=_NOBODY))


@asynccontextmanager
async def open_session(
    folder: StrPath | None = None,
    *,
    resume: str | None = None,
    name: str | None = None,
    agent: str | None = None,
    no_tools: bool = False,
    approver: Approver | None = None,
    allow_cloud: bool = False,
    **settings: object,
) -> AsyncIterator[Session]:
    """A new session in `folder`, or the one whose id or name is `resume`.

    Settings are named as in the config file, with two underscores for a dot.
    """
    flags = {key.replace("__", "."): value for key, value in settings.items()}
    check_settings(flags, "open_session")
    root = None if folder is None else Path(folder).expanduser()
    launch = Launch(
        root, resume_id=resume, name=name, no_tools=no_tools, agent=agent, allow_cloud=allow_cloud
    )
    async with Hub(launch, flags) as hub:
        yield Session(await hub.open(), approver)
