"""A conversation that takes commands and emits numbered events."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from stilts.agent import transcript
from stilts.agent.events import EventBus
from stilts.agent.executor import Toolbox
from stilts.agent.turn import Options, Turn
from stilts.core.commands import Approval, Cancel, Command, Inspect, Prompt, SetThink, SetTools
from stilts.core.errors import StiltsError
from stilts.core.events import Failure, RunFinished, SessionAssigned, SessionOpened
from stilts.core.model import Model
from stilts.store.log import Log
from stilts.store.sessions import SessionInfo


@dataclass
class Session:
    info: SessionInfo
    log: Log
    events: EventBus
    toolbox: Toolbox
    options: Options
    connect: Callable[[], Awaitable[Model]]
    """Gives the model. It is called within a run, so that a download or a failure is an event."""
    window: int = 16_384
    """The tokens that are asked for and, once the model is open, those that it has."""

    def __post_init__(self) -> None:
        self._one_at_a_time = asyncio.Lock()
        self._current: Turn | None = None
        self._queued: set[asyncio.Task[RunFinished]] = set()

    def announce(self, model: str) -> None:
        """Emit the opening events. Call it once, after subscribing."""
        info, messages = self.info, transcript.wire_messages(self.log.messages)
        self.events.emit(
            SessionOpened(
                model=model,
                name=info.name,
                working_dir=str(self.toolbox.context.workspace.root),
                chat_id=info.id if messages else "",
                messages=messages,
            )
        )
        self.events.common = {"chat_id": info.id, "model": model}
        if not messages:
            self.events.emit(SessionAssigned(name=info.name))

    def send(self, command: Command) -> None:
        """Act on a command without waiting. Whatever comes of it is an event."""
        match command:
            case Prompt():
                task = asyncio.create_task(self.run(command))
                self._queued.add(task)
                task.add_done_callback(self._queued.discard)
            case Cancel():
                # Not at once: a prompt that was sent just before this has yet to start.
                asyncio.get_running_loop().call_soon(self._cancel)
            case Approval():
                self._answer(command)
            case Inspect():
                state = transcript.inspection(self.log, self.options, self.toolbox, self.window)
                self.events.emit(state)
            case SetThink(value=think):
                self.options = replace(self.options, think=think)
            case SetTools(value=switch):
                self.options = replace(self.options, tools=switch == "on")

    async def run(self, prompt: Prompt) -> RunFinished:
        """Run a turn, after any that are ahead of it."""
        async with self._one_at_a_time:
            self.events.common["run_id"] = secrets.token_hex(4)
            self._current = Turn(prompt, self.log, self.events, self.toolbox, self.options)
            try:
                return await self._current.take(self._open_model)
            finally:
                self._current = None
                del self.events.common["run_id"]

    async def aclose(self) -> None:
        for task in self._queued:
            task.cancel()
        await asyncio.gather(*self._queued, return_exceptions=True)

    async def _open_model(self) -> Model:
        model = await self.connect()
        self.window = model.capabilities.context_window
        return model

    def _cancel(self) -> None:
        if self._current:
            self._current.cancel()

    def _answer(self, approval: Approval) -> None:
        try:
            self.toolbox.approvals.answer(approval)
        except StiltsError as error:
            self.events.emit(Failure(error=str(error)))
