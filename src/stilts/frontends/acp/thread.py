"""One session, as an editor has it open."""

import asyncio
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import cast

from acp import Client, RequestError, schema

from stilts.app.feed import Request, key_of
from stilts.app.hub import Hosted
from stilts.app.slash.permissions import MODES
from stilts.app.slash.registry import COMMANDS
from stilts.core import commands, events
from stilts.core.errors import StiltsError, UsageError
from stilts.frontends.acp.asking import Choice, offers_for, refusal_of, subject_of
from stilts.frontends.acp.prompts import Block, command_for
from stilts.frontends.acp.updates import Update, Updates

_MODES = MODES | {"plan": "Only reads, and draws up a plan."}
_THE_EDITORS = ("/exit", "/resume")


class Thread:
    def __init__(self, hosted: Hosted, editor: Client) -> None:
        self._hosted, self._session = hosted, hosted.session
        self._editor = editor
        self._updates = Updates(hosted.session.setup)
        self._seen = 0
        self._prompting = asyncio.Lock()
        self._asking: list[asyncio.Task[None]] = []
        self._is_cancelled = False

    @property
    def modes(self) -> schema.SessionModeState:
        gate = self._session.setup.toolbox.gate
        modes = [
            schema.SessionMode(id=name, name=name.capitalize(), description=meaning)
            for name, meaning in _MODES.items()
        ]
        current = "plan" if gate.planning else gate.mode
        return schema.SessionModeState(current_mode_id=current, available_modes=modes)

    def set_mode(self, mode: str) -> None:
        """To leave planning is to accept that things may change. The plan stays."""
        if mode not in _MODES:
            raise UsageError(f"There is no mode {mode[:40]!r}. There are: {', '.join(_MODES)}.")
        gate, log = self._session.setup.toolbox.gate, self._session.log
        if gate.planning != (planning := mode == "plan"):
            log.append(log.plan.model_copy(update={"is_proposed": planning}))
        gate.planning = planning
        gate.mode = gate.mode if planning else cast(events.ApprovalMode, mode)

    async def replay(self) -> None:
        await self._tell(self._updates.replay())

    async def offer_commands(self) -> None:
        skills = self._session.setup.toolbox.catalog.extensions.skills
        own = [(c.usage, c.summary) for c in COMMANDS.values() if c.name not in _THE_EDITORS]
        own += [(f"/{skill.name} [REQUEST]", skill.description) for skill in skills]
        offered = [_command(usage, summary) for usage, summary in own]
        await self._tell([schema.AvailableCommandsUpdate(available_commands=offered)])

    async def prompt(self, blocks: Sequence[Block]) -> schema.StopReason:
        session = self._session
        root = session.setup.toolbox.context.workspace.root
        async with self._prompting:
            self._is_cancelled = False
            with tempfile.TemporaryDirectory(prefix="stilts-acp-") as scratch:
                session.send(command_for(blocks, root, Path(scratch)))
                try:
                    return await self._relay()
                finally:
                    while self._asking:
                        self._asking.pop().cancel()
                    if not session.is_idle:  # The request itself was cancelled.
                        self.cancel()

    def cancel(self) -> None:
        self._is_cancelled = True
        self._session.send(commands.Cancel())
        if not self._session.is_busy:  # A slash command's question is in no run.
            for request in list(self._hosted.feed.waiting.values()):
                self._session.send(refusal_of(request).reply)

    async def _relay(self) -> schema.StopReason:
        feed = self._hosted.feed
        end: events.RunFinished | None = None
        async for event in self._hosted.until_idle(self._seen):
            self._seen = event.seq
            await self._tell(self._updates.of(event))
            if isinstance(event, Request) and key_of(event) in feed.waiting:
                self._asking.append(asyncio.create_task(self._ask(event)))
            elif isinstance(event, events.RunFinished):
                end = event
        if self._is_cancelled:
            return "cancelled"
        if end and end.status == "failed" and not end.content:
            raise StiltsError(feed.error)
        if end and feed.error:
            await self._tell([self._updates.remark(feed.error)])
        return "end_turn"

    async def _ask(self, request: Request) -> None:
        chosen = refusal_of(request)
        with suppress(RequestError, ConnectionError, ValueError):
            chosen = await self._choose(request) or chosen
        if key_of(request) in self._hosted.feed.waiting:
            self._session.send(chosen.reply)

    async def _choose(self, request: Request) -> Choice | None:
        then: schema.ToolCallStatus
        if isinstance(request, events.ApprovalRequested):
            subject, then = self._updates.permission(request), "in_progress"
        else:
            subject, then = subject_of(request), "completed"
        if not (offers := offers_for(request)):  # The person can answer in their next prompt.
            await self._tell([self._updates.remark(subject.title or "")])
            return None
        options = [choice.option for choice in (*offers, refusal_of(request))]
        response = await self._editor.request_permission(self._hosted.id, subject, options)
        key = getattr(response.outcome, "option_id", None)
        if chosen := next((offer for offer in offers if offer.key == key), None):
            await self._tell(
                [schema.ToolCallProgress(tool_call_id=subject.tool_call_id, status=then)]
            )
        return chosen

    async def _tell(self, updates: Iterable[Update]) -> None:
        for update in updates:
            await self._editor.session_update(self._hosted.id, update)


def _command(usage: str, summary: str) -> schema.AvailableCommand:
    name, _, argument = usage.removeprefix("/").partition(" ")
    hint = schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=argument))
    return schema.AvailableCommand(name=name, description=summary, input=hint if argument else None)
