"""The lines that `/api/chat` and `/api/generate` stream."""

import json
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field

from stilts.core.errors import ModelError, ServerLostError
from stilts.core.model import Usage
from stilts.models.chat import odds_of
from stilts.models.connection import Json

# After so many equal tokens Ollama ends a reply: with an error, or in some versions with nothing.
_REPEAT_LIMIT = 30
_REPEAT_ERROR = "token repeat limit reached"
_COUNTS = ("prompt_eval_count", "prompt_eval_cached_count", "eval_count")


@dataclass(frozen=True)
class Chunk:
    text: str = ""
    thinking: str = ""
    calls: tuple[tuple[str, str], ...] = ()
    """The name of each, and its arguments as JSON."""
    odds: tuple[Mapping[str, float], ...] = ()
    done: bool = False
    cut_off: bool = False
    usage: Usage = field(default_factory=Usage)


async def read_chunks(lines: AsyncGenerator[Json, None]) -> AsyncGenerator[Chunk, None]:
    """The last chunk is always `done`."""
    last, repeats = "", 0
    try:
        async with aclosing(lines):
            async for line in lines:
                chunk = parse_chunk(line)
                yield chunk
                if chunk.done:
                    return
                piece = (chunk.text or chunk.thinking).strip()
                last, repeats = piece, repeats + 1 if piece == last else 1
    except ModelError as error:
        if _REPEAT_ERROR not in str(error):
            raise
    else:
        if repeats < _REPEAT_LIMIT:
            raise ServerLostError("Ollama closed the connection before the reply ended.")
    yield Chunk(done=True, cut_off=True)


def parse_chunk(line: Json) -> Chunk:
    try:
        if not line.keys() & {"message", "response", "done"}:
            raise LookupError("none of Ollama's fields")
        message = line.get("message") or {}
        return Chunk(
            text=_text(message.get("content") or line.get("response")),
            thinking=_text(message.get("thinking") or line.get("thinking")),
            calls=tuple(_call(call["function"]) for call in message.get("tool_calls") or ()),
            odds=tuple(map(odds_of, line.get("logprobs") or ())),
            done=bool(line.get("done")),
            cut_off=line.get("done_reason") == "length",
            usage=Usage(*(int(line.get(count) or 0) for count in _COUNTS)),
        )
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError):
        raise ModelError("The server's reply is not Ollama's. Check the URL.") from None


def _call(function: Json) -> tuple[str, str]:
    arguments = function.get("arguments") or {}
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return _text(function["name"]), text


def _text(value: object) -> str:
    if not isinstance(value, str | None):
        raise TypeError("not text")
    return value or ""
