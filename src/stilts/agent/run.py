"""One turn in progress: all that the free loop or a playbook needs to do its work."""

import time
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any

from stilts.agent.context.window import Window
from stilts.agent.executor import Executor, Outcome
from stilts.agent.settings import AgentSettings
from stilts.core.commands import Prompt
from stilts.core.errors import ModelError, ServerLostError
from stilts.core.events import (
    Emit,
    MessageDelta,
    MessageRetracted,
    Notice,
    PrefillProgress,
    RunStatus,
    ThinkingStreamed,
    ToolCallDetected,
    wire_calls,
)
from stilts.core.messages import Message, ToolCall
from stilts.core.model import (
    Delta,
    Model,
    Prefilling,
    Reply,
    Request,
    Retraction,
    TextDelta,
    Think,
    ThinkingDelta,
    Usage,
)
from stilts.store.log import Log


@dataclass(frozen=True)
class Answer:
    """How a turn ended."""

    text: str = ""
    sources: tuple[str, ...] = ()
    status: RunStatus = "done"
    error: str = ""

    @classmethod
    def failure(cls, error: str, text: str = "") -> "Answer":
        return cls(text, status="failed", error=error)


MAX_REPLY_CHARS = 1_000_000


@dataclass
class Draft:
    """A reply that is still arriving."""

    text: str = ""
    thinking: str = ""
    chars: int = 0
    """Of text, thinking and calls."""


Watch = Callable[[Draft], None]
"""Sees a reply grow, and may raise to stop it."""


@dataclass
class Run:
    prompt: Prompt
    model: Model
    log: Log
    executor: Executor
    emit: Emit
    settings: AgentSettings
    system: str
    window: Window
    think: Think = "auto"
    usage: Usage = field(default_factory=Usage)
    prefill_seconds: float = 0
    decode_seconds: float = 0
    shown: str = ""
    """Answer text that has been streamed and is not yet in the log."""
    thought: str = ""
    """The thinking that came with it."""
    started: float = field(default_factory=time.monotonic)

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() - self.started > self.settings.max_seconds

    def count_costs_of(self, earlier: "Run") -> None:
        self.usage += earlier.usage
        self.prefill_seconds += earlier.prefill_seconds
        self.decode_seconds += earlier.decode_seconds

    def conversation(self) -> list[Message]:
        return [Message.system(self.system), *self.log.messages]

    def record(self, message: Message) -> None:
        self.log.append(message)
        self.shown = self.thought = ""

    def notify(self, text: str) -> None:
        self.emit(Notice(content=text))

    def say(self, text: str) -> None:
        self.shown += text
        self.emit(MessageDelta(content=text))

    def retract(self) -> None:
        if self.shown:
            self.emit(MessageRetracted(content=self.shown))
            self.shown = ""

    async def call(self, name: str, /, **arguments: Any) -> Outcome:
        """Call a tool for a playbook, under the same policy as the model's own calls."""
        call = ToolCall(name=name, arguments=arguments)
        self.executor.context.emit(ToolCallDetected(tool_calls=wire_calls(call)))
        return await self.executor.call(call)

    async def generate(
        self, request: Request, *, aloud: bool = False, watch: Watch | None = None
    ) -> Reply:
        """Get one reply, streamed to the user if `aloud`. A lost server gets one more try."""
        try:
            return await self._stream(request, aloud, watch)
        except ServerLostError:
            self.retract()
            self.notify("The model server was lost in mid-reply. Trying once more.")
            return await self._stream(request, aloud, watch)

    async def _stream(self, request: Request, aloud: bool, watch: Watch | None) -> Reply:
        draft, began, first_token = Draft(), time.monotonic(), 0.0
        async with aclosing(self.model.stream(request)) as stream:
            async for item in stream:
                if isinstance(item, Reply):
                    reply = item
                elif isinstance(item, Prefilling):
                    self.emit(PrefillProgress(**vars(item)))
                else:
                    first_token = first_token or time.monotonic()
                    self._absorb(item, draft, aloud)
                    if watch:
                        watch(draft)
        ended = time.monotonic()
        self.usage += reply.usage
        self.prefill_seconds += (first_token or ended) - began
        self.decode_seconds += ended - (first_token or ended)
        return reply

    def _absorb(self, delta: Delta, draft: Draft, aloud: bool) -> None:
        draft.chars += len(getattr(delta, "text", ""))
        if draft.chars > MAX_REPLY_CHARS:
            raise ModelError(
                f"The reply passed {MAX_REPLY_CHARS:,} characters and was stopped. "
                "Ask for less, or set sampling.max_tokens."
            )
        match delta:
            case TextDelta(text):
                draft.text += text
                if aloud:
                    self.say(text)
            case ThinkingDelta(text):
                draft.thinking += text
                if aloud:
                    self.thought += text
                    self.emit(ThinkingStreamed(thinking=text))
            case Retraction():
                draft.text = ""
                self.retract()
