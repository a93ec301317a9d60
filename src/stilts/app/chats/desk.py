"""Keeping chats, and opening each in the hub with its own options when it is needed."""

import asyncio
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from stilts.app.chats.errors import BusyError, NotFoundError
from stilts.app.chats.live import Live
from stilts.app.chats.options import ADJUSTABLE, ChatOptions, adjust
from stilts.app.chats.preferences import Shared
from stilts.app.config import load_config
from stilts.app.connection import ModelChoice, choose_model
from stilts.app.erasing import erase
from stilts.app.home import home
from stilts.app.hub import Hosted, Hub
from stilts.core.commands import SetModel
from stilts.models.reference import parse_reference
from stilts.store.log import Log
from stilts.store.sessions import SessionInfo

IDLE_SECONDS = 600

_TAKEN_WHILE_OPEN = {*ADJUSTABLE, "permissions.tools", "agent.without"}


@dataclass
class _Opened:
    live: Live
    flags: dict[str, Any] | None = None
    """What it runs with, once a chat's options have been given to it."""
    is_own: bool = False
    """No other front end opened it, so it may be closed."""


class Desk:
    def __init__(self, hub: Hub) -> None:
        self.hub, self.store = hub, hub.store
        self.shared = Shared(hub)
        self._opened: dict[str, _Opened] = {}
        self._changes = WeakValueDictionary[str, asyncio.Event]()
        self._opening = asyncio.Lock()
        hub.greeters.append(self._greet)
        for hosted in hub.sessions.values():
            self._greet(hosted)

    def find(self, chat_id: str) -> SessionInfo:
        if not (info := self.store.get(chat_id)):
            raise NotFoundError(f"There is no chat {chat_id[:40]!r}.")
        return info

    def live(self, chat_id: str) -> Live | None:
        return self._opened[chat_id].live if chat_id in self.hub.sessions else None

    def log(self, info: SessionInfo) -> Log:
        hosted = self.hub.sessions.get(info.id)
        return hosted.session.log if hosted else self.store.read(info)

    def next_change(self, chat_id: str) -> asyncio.Event:
        """It is set when this process next changes the chat."""
        return self._changes.setdefault(chat_id, asyncio.Event())

    def touch(self, chat_id: str) -> None:
        if change := self._changes.pop(chat_id, None):
            change.set()

    def create(self, workspace: Path | None = None) -> SessionInfo:
        root = workspace or self.shared.workspace
        info, choice = self.store.create(root), self.usual_model(root)
        self.store.set_model(info, choice.model, choice.url)
        self.set_options(info, self.shared.defaults)
        return self.find(info.id)

    def usual_model(self, root: Path | None = None) -> ModelChoice:
        return choose_model(self.shared.usual(root), None, self.store)

    def options(self, info: SessionInfo, log: Log | None = None) -> ChatOptions:
        if saved := self.store.remembered(f"options:{info.id}"):
            return ChatOptions.model_validate_json(saved)
        system, hosted = (log or self.log(info)).system, self.hub.sessions.get(info.id)
        only_talks = hosted and not hosted.session.setup.options.tools
        return ChatOptions(
            mode="chat" if only_talks else "agent", settings={"system": system} if system else {}
        )

    def set_options(self, info: SessionInfo, options: ChatOptions) -> None:
        """They hold from the next prompt."""
        self.store.remember(f"options:{info.id}", options.model_dump_json())

    def set_model(self, info: SessionInfo, choice: ModelChoice) -> None:
        parse_reference(choice.model)
        if hosted := self.hub.sessions.get(info.id):
            hosted.session.send(SetModel(value=choice.model, url=choice.url))
        else:
            self.store.set_model(info, choice.model, choice.url)

    async def move(self, info: SessionInfo, workspace: Path) -> None:
        self.require_idle(info)
        await self._close(info.id)
        with self.store.claim(info):
            self.store.move(info, workspace)

    async def release(self, info: SessionInfo) -> None:
        """So that another process can resume it."""
        async with self._opening:
            self.require_idle(info)
            await self._close(info.id)
        self.touch(info.id)

    async def delete(self, info: SessionInfo) -> None:
        await self._close(info.id)
        erase(self.store, info, self.hub.launch.state or home())
        self.touch(info.id)

    def require_idle(self, info: SessionInfo) -> None:
        if (hosted := self.hub.sessions.get(info.id)) and not hosted.session.is_idle:
            raise BusyError("The chat is still answering. Wait for it, or stop it.")

    async def open(self, chat_id: str) -> Hosted:
        """With the chat's options as they are now, unless it is in the middle of a run."""
        async with self._opening:
            info, hosted = self.find(chat_id), self.hub.sessions.get(chat_id)
            if hosted and not hosted.session.is_idle:
                return hosted
            options, root = self.options(info), Path(info.workspace)
            flags = self.shared.flags(options, root)
            if not (hosted and self._adjusted(self._opened[chat_id], flags)):
                await self._close(chat_id)
                hosted = await self._resume(info, flags)
            setup, opened = hosted.session.setup, self._opened[chat_id]
            looks_up = options.settings.get("web.search", "off") != "off"
            setup.options = replace(setup.options, tools=options.mode == "agent", looks_up=looks_up)
            opened.flags, opened.live.active = flags, time.monotonic()
            return hosted

    async def close_idle_chats(self) -> None:
        """For as long as it runs. A closed chat holds no memory, and a terminal can resume it."""
        while True:
            await asyncio.sleep(IDLE_SECONDS / 10)
            async with self._opening:
                for chat_id, opened in list(self._opened.items()):
                    if opened.live.hosted.feed.is_closed:
                        del self._opened[chat_id]
                    elif opened.is_own and _is_unused(opened.live):
                        await self._close(chat_id)

    def _greet(self, hosted: Hosted) -> None:
        self._opened[hosted.id] = _Opened(Live(hosted, partial(self.touch, hosted.id)))
        self.touch(hosted.id)

    def _adjusted(self, opened: _Opened, flags: dict[str, Any]) -> bool:
        """Whether the open session could take the flags."""
        session = opened.live.hosted.session
        root = Path(session.info.workspace)
        # One that another front end opened keeps its own flags, until the user changes something.
        old = opened.flags or self.shared.flags(ChatOptions(), root) | {"permissions.tools": None}
        differing = {key for key in old | flags if old.get(key) != flags.get(key)}
        if differing - _TAKEN_WHILE_OPEN:
            return False
        if differing:
            adjust(session, load_config(root, old).config, load_config(root, flags).config)
        return True

    async def _resume(self, info: SessionInfo, flags: dict[str, Any]) -> Hosted:
        usual = self.hub.launch
        launch = replace(usual, resume_id=info.id, directory=None, name=None, attach=())
        own_model = {"model": info.model, "url": info.url or None} if info.model else {}
        launch = replace(launch, asks_consent=True, allow_cloud=False)
        hosted = await self.hub.open(launch, **flags | own_model)
        self._opened[info.id].is_own = True
        return hosted

    async def _close(self, chat_id: str) -> None:
        await self.hub.close(chat_id)
        self._opened.pop(chat_id, None)


def _is_unused(live: Live) -> bool:
    session = live.hosted.session
    has_jobs = any(not job.task.done() for job in session.setup.toolbox.context.sandbox.jobs)
    return session.is_idle and not has_jobs and time.monotonic() - live.active > IDLE_SECONDS
