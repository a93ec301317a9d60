"""The one interface to a language model, whatever serves it."""

from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal, Protocol

from stilts.core.messages import Image, Message
from stilts.core.tool import ToolSpec

Think = Literal["auto", "on", "off", "low", "medium", "high", "max"]

CHARS_PER_TOKEN = 4
"""A rough figure, for budgets that need no exact count."""

IMAGE_PIXELS = 1_500_000
"""The most that an image is sent with: a page at about 125 dots to the inch."""

IMAGE_TOKENS = 2_000
"""What such an image costs the usual encoder, at a token for every 28 by 28 pixels."""

ENOUGH_THINKING = "I have thought enough, and will act on it now."
"""Closes a thought that has used up its budget."""


class Slot(IntEnum):
    """Side calls get their own cache, so that they never evict the conversation's."""

    MAIN = 0
    SIDE = 1


@dataclass(frozen=True)
class Capabilities:
    context_window: int
    """Tokens that one request may hold, as loaded."""
    native_calls: bool = False
    thinking: bool = False
    prefill: bool = False
    """The server can continue a reply that the request begins."""
    constraints: bool = False
    odds: bool = False
    vision: bool = False
    """It takes images, or nothing shows that it does not."""
    slots: int = 1
    parallel: int = 1
    """Conversations that the server can answer at once."""
    parameters: int = 0
    """0 if it is not known."""


@dataclass(frozen=True)
class Request:
    """One reply to generate.

    `prefill`, `choices`, `schema` and `odds` take effect only where the capabilities say so,
    and servers drop constraints silently, so the caller always validates the reply.
    """

    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    think: Think = "auto"
    thinking_budget: int | None = None
    """Tokens after which a server that can do so ends the thinking with `ENOUGH_THINKING`."""
    max_tokens: int | None = None
    temperature: float | None = None
    stop: Sequence[str] = ()
    prefill: str = ""
    """The start of the reply. It is not repeated in the deltas or in the reply's text."""
    choices: Sequence[str] = ()
    """What follows the prefill is exactly one of these."""
    schema: Mapping[str, Any] | None = None
    odds: bool = False
    verbatim: bool = False
    """Look for no calls in the reply and keep its white space: it may be a file's content."""
    slot: Slot = Slot.MAIN
    lane: int = 0
    """Requests that run at once each take their own, below the model's `parallel`."""
    fixed: int = 0
    """How many of a side call's first messages never vary. They may be cached for good."""

    @property
    def images(self) -> list[Image]:
        return [part for m in self.messages for part in m.parts if isinstance(part, Image)]


@dataclass(frozen=True)
class Usage:
    prompt_tokens: int = 0
    """Cached tokens included."""
    cached_tokens: int = 0
    output_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.prompt_tokens + other.prompt_tokens,
            self.cached_tokens + other.cached_tokens,
            self.output_tokens + other.output_tokens,
        )


@dataclass(frozen=True)
class Prefilling:
    total: int
    cached: int
    processed: int
    """Cached tokens included."""


@dataclass(frozen=True)
class TextDelta:
    text: str


@dataclass(frozen=True)
class ThinkingDelta:
    text: str


@dataclass(frozen=True)
class CallDelta:
    """Part of a call that is still being written. It is a sign of life, and is never shown."""

    text: str


@dataclass(frozen=True)
class Retraction:
    """The text so far was not the answer. What was thinking follows again as such."""


@dataclass(frozen=True)
class BadCall:
    """A call that must not be run or stored."""

    kind: Literal["truncated", "unknown_tool", "malformed"]
    correction: str
    """A short message that tells the model what was wrong."""


@dataclass(frozen=True)
class Reply:
    message: Message
    bad_calls: tuple[BadCall, ...] = ()
    cut_off: bool = False
    """The output cap or the end of the window stopped it."""
    usage: Usage = Usage()
    odds: tuple[Mapping[str, float], ...] = ()
    """For each token, the likeliest tokens and their probabilities, before any constraint.

    A server that speculates leaves out the tokens that it drafted, but never the first.
    """


Delta = Prefilling | TextDelta | ThinkingDelta | CallDelta | Retraction


class Model(Protocol):
    @property
    def name(self) -> str:
        """A reference that opens this model again."""

    @property
    def capabilities(self) -> Capabilities: ...

    def stream(self, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        """Deltas, then exactly one `Reply`. Closing the generator stops the server."""

    async def count(self, request: Request) -> int | None:
        """The prompt's tokens by the server's template and tokenizer, or None if it cannot say."""

    async def aclose(self) -> None: ...


@dataclass(frozen=True)
class Endpoint:
    url: str
    api_key: str = field(default="", repr=False)
    socket: str = ""
    """A Unix socket to dial in place of the URL's host."""


Lease = Callable[[], AbstractAsyncContextManager[Endpoint]]
"""Gives a server that is up for the length of one request. A managed one is started if need be."""
