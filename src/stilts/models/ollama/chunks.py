"""The lines that `/api/chat` and `/api/generate` stream."""

import json
import math
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field

from stilts.core.errors import ModelError, ServerLostError
from stilts.core.model import Usage
from stilts.models.connection import Json


@dataclass(frozen=True)
class Token:
    text: str
    odds: Mapping[str, float]
    """The likeliest tokens at its place, before any constraint."""


@dataclass(frozen=True)
class Chunk:
    text: str = ""
    thinking: str = ""
    calls: tuple[tuple[str, str], ...] = ()
    """The name of each, and its arguments as JSON."""
    tokens: tuple[Token, ...] = ()
    cut_off: bool = False
    usage: Usage = field(default_factory=Usage)
    """Ollama counts cached tokens with the rest, and does not say how many there were."""


async def read_chunks(lines: AsyncGenerator[Json, None]) -> AsyncGenerator[Chunk, None]:
    done = False
    async with aclosing(lines):
        async for line in lines:
            try:
                chunk = _chunk(line)
            except (AttributeError, LookupError, TypeError, ValueError, OverflowError):
                raise ModelError("The server's reply is not Ollama's. Check the URL.") from None
            done = done or bool(line.get("done"))
            yield chunk
    if not done:
        raise ServerLostError("Ollama closed the connection before the reply ended.")


def _chunk(line: Json) -> Chunk:
    message = line.get("message") or {}
    functions = [call["function"] for call in message.get("tool_calls") or ()]
    return Chunk(
        text=_text(message.get("content") or line.get("response")),
        thinking=_text(message.get("thinking") or line.get("thinking")),
        calls=tuple((_text(f["name"]), json.dumps(f.get("arguments") or {})) for f in functions),
        tokens=tuple(map(_token, line.get("logprobs") or ())),
        cut_off=line.get("done_reason") == "length",
        usage=Usage(int(line.get("prompt_eval_count") or 0), 0, int(line.get("eval_count") or 0)),
    )


def _token(entry: Json) -> Token:
    odds: dict[str, float] = {}
    for rival in entry.get("top_logprobs") or ():
        text = _text(rival["token"])
        odds[text] = odds.get(text, 0) + math.exp(rival["logprob"])
    return Token(_text(entry["token"]), odds)


def _text(value: object) -> str:
    if not isinstance(value, str | None):
        raise TypeError("not text")
    return value or ""
