"""A conversation that takes commands and emits numbered events."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from stilts.agent.context import lessons
from stilts.agent.setup import Setup
from stilts.agent.turn import Turn
from stilts.core import commands
from stilts.core.errors import StiltsError
from stilts.core.events import (
    CommandFinished,
    Failure,
    ModeChanged,
    Notice,
    RunFinished,
    RunStarted,
    SessionAssigned,
    SessionOpened,
    WireSkill,
    wire_messages,
)
from stilts.core.model import Model
from stilts.models.routing.router import Router
from stilts.safety.approvals import Consents
from stilts.store.sessions import SessionInfo

if TYPE_CHECKING:
    from stilts.agent.children import Children


@dataclass
class Session:
    info: SessionInfo
    setup: Setup
    connect: Callable[[], Awaitable[Model]]
    """Gives the model. It is called within a run, so that a download or a failure is an event."""
    slash: Callable[["Session", str], Awaitable[CommandFinished]]
    """Carries out a slash command."""
    router: Router
    consents: Consents
    children: "Children"

    def __post_init__(self) -> None:
        self.log, self.events = self.setup.log, self.setup.events
        self._one_at_a_time = asyncio.Lock()
        self._connecting = asyncio.Lock()
        self._cancel_current: Callable[[], object] | None = None
        self._queued: set[asyncio.Task[object]] = set()
        self._review: asyncio.Task[object] | None = None

    def announce(self, model: str) -> None:
        """Emit the opening events. Call it once, after subscribing."""
        info, is_new = self.info, not self.log.entries
        added = self.setup.toolbox.catalog.extensions
        self.events.emit(
            SessionOpened(
                model=model,
                name=info.name,
                working_dir=str(self.setup.toolbox.context.workspace.root),
                skills=[WireSkill(name=s.name, description=s.description) for s in added.skills],
                chat_id="" if is_new else info.id,
                messages=wire_messages(self.log.transcript),
            )
        )
        self.events.common = {"chat_id": info.id, "model": model}
        if is_new:
            self.events.emit(SessionAssigned(name=info.name))
        for warning in added.warnings:
            self.events.emit(Notice(content=warning))

    def announce_mode(self) -> None:
        gate = self.setup.toolbox.gate
        self.events.emit(ModeChanged(approve=gate.mode, planning=gate.planning))

    def send(self, command: commands.Command) -> None:
        """Act on a command without waiting. Whatever comes of it is an event."""
        setup = self.setup
        match command:
            case commands.Prompt():
                self._start(self.run(command))
            case commands.Steer(text=text) if self._is_running:
                setup.toolbox.inbox.steering.append(text)
            case commands.Steer(text=text):
                self._start(self.run(commands.Prompt(text=text)))
            case commands.SlashCommand(text=text):
                self._start(self.command(text))
            case commands.Compact():
                self._start(self.command("/compact"))
            case commands.SetModel():
                self._start(self.command(command.as_slash))
            case commands.Cancel():
                # Not at once: a prompt that was sent just before this has yet to start.
                asyncio.get_running_loop().call_soon(self._cancel)
            case commands.Approval() | commands.Consent() | commands.Answer():
                self._answer(command)
            case commands.Inspect():
                self.events.emit(setup.inspection())
            case commands.SetThink(value=think):
                setup.options = replace(setup.options, think=think)
            case commands.SetTools(value=switch):
                setup.options = replace(setup.options, tools=switch == "on")

    async def run(self, prompt: commands.Prompt) -> RunFinished:
        """Run a turn, after any that are ahead of it."""
        async with self.exclusive(lambda: turn.cancel()):
            turn = self._turn(prompt)
            self.events.common["run_id"] = secrets.token_hex(4)
            self.events.emit(RunStarted(content=prompt.text))
            try:
                finished = await turn.take(self.model)
            finally:
                del self.events.common["run_id"]
                unheard = self.setup.toolbox.inbox.take_steering()
            if unheard and finished.status == "canceled":
                self.events.emit(Notice(content=f"Not sent: {unheard}"))
            elif unheard:
                self._start(self.run(commands.Prompt(text=unheard)))
            if turn.run and finished.status == "done":
                self._review = self._start(lessons.review(turn.run, self.router.helper))
            return finished

    async def command(self, text: str) -> CommandFinished:
        """Carry out a slash command. One that only looks need not wait for a run to end."""
        finished = await self.slash(self, text)
        self.events.emit(finished)
        return finished

    @asynccontextmanager
    async def exclusive(self, cancel: Callable[[], object]) -> AsyncIterator[None]:
        """Have the log and the model alone. A `Cancel` calls `cancel` meanwhile."""
        async with self._one_at_a_time:
            if self._review:
                self._review.cancel()  # It must never keep the user waiting.
            self._cancel_current = cancel
            try:
                yield
            finally:
                self._cancel_current = None

    async def model(self) -> Model:
        async with self._connecting:  # A command that only looks may ask while a run does.
            model = await self.connect()
        self.setup.use(model)
        return model

    async def settle(self) -> None:
        """Wait for all that was sent, and for what a run left to be done after its answer."""
        while self._queued:
            await asyncio.wait(self._queued)

    @property
    def is_busy(self) -> bool:
        return self._one_at_a_time.locked()

    @property
    def is_idle(self) -> bool:
        """Nothing is running, and nothing that was sent is still to run."""
        return not self.is_busy and all(t.done() or t is self._review for t in self._queued)

    async def aclose(self) -> None:
        for task in self._queued:
            task.cancel()
        await asyncio.gather(*self._queued, return_exceptions=True)

    @property
    def _is_running(self) -> bool:
        return "run_id" in self.events.common

    def _turn(self, prompt: commands.Prompt) -> Turn:
        return Turn(prompt, self.setup, self.router)

    def _start(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[object]:
        task = asyncio.create_task(work)
        self._queued.add(task)
        task.add_done_callback(self._queued.discard)
        return task

    def _cancel(self) -> None:
        if self._cancel_current:
            self._cancel_current()

    def _answer(self, answer: commands.Approval | commands.Consent | commands.Answer) -> None:
        try:
            match answer:
                case commands.Approval():
                    self.setup.toolbox.gate.approvals.answer(answer)
                case commands.Consent():
                    self.consents.answer(answer)
                case commands.Answer():
                    self.setup.toolbox.questions.answer(answer)
        except StiltsError as error:
            self.events.emit(Failure(error=str(error)))
