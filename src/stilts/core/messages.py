"""A conversation, as the log stores it and as adapters receive it."""

import secrets
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field


class Frozen(BaseModel):
    """An immutable value. Its validator is built on first use, to keep start-up short."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Text(Frozen):
    type: Literal["text"] = "text"
    text: str


class Thinking(Frozen):
    type: Literal["thinking"] = "thinking"
    text: str


class Image(Frozen):
    type: Literal["image"] = "image"
    media_type: str
    base64: str


def _call_id() -> str:
    # Mistral's templates demand exactly nine letters or digits.
    return secrets.token_hex(5)[:9]


class ToolCall(Frozen):
    name: str
    arguments: dict[str, Any] = Field(default_factory=dict)
    id: str = Field(default_factory=_call_id)


class Message(Frozen):
    role: Literal["system", "user", "assistant", "tool"]
    parts: tuple[Text | Thinking | Image, ...] = ()
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""
    """The call that a tool message answers."""
    from_harness: bool = False
    """Stilts wrote it (a nudge or a correction), so it is never shown as the user's words."""

    @classmethod
    def system(cls, text: str) -> Self:
        return cls(role="system", parts=(Text(text=text),))

    @classmethod
    def user(cls, text: str, *, from_harness: bool = False) -> Self:
        return cls(role="user", parts=(Text(text=text),), from_harness=from_harness)

    @classmethod
    def assistant(
        cls, text: str = "", *, thinking: str = "", calls: tuple[ToolCall, ...] = ()
    ) -> Self:
        parts = (Thinking(text=thinking), Text(text=text))
        return cls(role="assistant", parts=tuple(p for p in parts if p.text), calls=calls)

    @classmethod
    def result(cls, call: ToolCall, text: str) -> Self:
        return cls(role="tool", parts=(Text(text=text),), call_id=call.id)

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.parts if isinstance(part, Text))

    @property
    def thinking(self) -> str:
        return "".join(part.text for part in self.parts if isinstance(part, Thinking))
