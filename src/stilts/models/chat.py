"""The chat completions format, which llama-server and OpenAI-compatible servers share."""

import json
import math
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field

from stilts.core.errors import ModelError, ServerLostError
from stilts.core.messages import Image, Message, Text
from stilts.core.model import CallDelta, Delta, Prefilling, Reply, Request, Usage
from stilts.core.tool import ToolSpec
from stilts.models.connection import Json
from stilts.models.dialects.reader import Reader
from stilts.models.settings import Sampling

RIVALS = 20
"""How many tokens' odds are asked for: the most that Ollama gives, and vLLM by default."""

_NOT_A_COMPLETION = "The server's reply is not a chat completion. Check the URL."


def chat_body(
    served_name: str,
    messages: Sequence[Message],
    request: Request,
    sampling: Sampling,
    *,
    reasoning_field: str,
) -> Json:
    """Past thinking is replayed under `reasoning_field`, unless that is empty."""
    overrides = {
        "temperature": request.temperature,
        "max_tokens": request.max_tokens,
        "stop": list(request.stop) or None,
    }
    return {
        "model": served_name,
        "messages": [_message(message, reasoning_field) for message in messages],
        "stream": True,
        **{k: v for k, v in (*sampling.sent.items(), *overrides.items()) if v is not None},
    }


def declare(tools: Sequence[ToolSpec]) -> list[Json]:
    return [
        {
            "type": "function",
            "function": {
                "name": tool.name,
                "description": tool.description,
                "parameters": dict(tool.parameters),
            },
        }
        for tool in tools
    ]


def _message(message: Message, reasoning_field: str) -> Json:
    wire: Json = {"role": message.role, "content": message.text}
    if any(isinstance(part, Image) for part in message.parts):
        wire["content"] = [_part(p) for p in message.parts if isinstance(p, Text | Image)]
    if reasoning_field and message.thinking:
        wire[reasoning_field] = message.thinking
    if message.call_id:
        wire["tool_call_id"] = message.call_id
    if message.calls:
        wire["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {
                    "name": call.name,
                    "arguments": json.dumps(call.arguments, ensure_ascii=False),
                },
            }
            for call in message.calls
        ]
    return wire


def _part(part: Text | Image) -> Json:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    url = f"data:{part.media_type};base64,{part.base64}"
    return {"type": "image_url", "image_url": {"url": url}}


@dataclass
class _NativeCall:
    id: str
    name: str = ""
    arguments: list[str] = field(default_factory=list)


class Completion:
    """One reply, put together from the server's chunks."""

    def __init__(self, reader: Reader, *, echo: str = "") -> None:
        """`echo` is text that the server repeats before the reply proper."""
        self.reasoning_field = ""
        self._reader = reader
        self._echo = echo
        self._heard = ""
        self._calls: list[_NativeCall] = []
        self._call_at: dict[int, _NativeCall] = {}
        self._fields: set[str] = set()
        self._finish = ""
        self._usage = Usage()
        self._odds: list[dict[str, float]] = []

    async def read(self, chunks: AsyncGenerator[Json, None]) -> AsyncGenerator[Delta | Reply, None]:
        async with aclosing(chunks):
            async for chunk in chunks:
                try:
                    deltas = self._take(chunk)
                except (AttributeError, LookupError, TypeError):
                    raise ModelError(_NOT_A_COMPLETION) from None
                for delta in deltas:
                    yield delta
                if self._reader.ran_on:
                    break
        if self._fields and not self._fields & {"choices", "prompt_progress", "done"}:
            raise ModelError(_NOT_A_COMPLETION)
        if not (self._finish or self._reader.ran_on):
            raise ServerLostError("The server closed the connection before the reply ended.")
        if self._finish in ("error", "abort"):
            raise ModelError("The server gave up during the reply. Its log may say why.")
        cut_off = self._finish == "length"
        native = [(call.name, "".join(call.arguments)) for call in self._calls]
        for delta in self._reader.finish(native, cut_off=cut_off):
            yield delta
        message, bad_calls = self._reader.result()
        yield Reply(message, bad_calls, cut_off, self._usage, tuple(self._odds))

    def _take(self, chunk: Json) -> list[Delta]:
        deltas: list[Delta] = []
        self._fields.update(chunk)
        if chunk.get("done"):
            self._finish = self._finish or "stop"
        if progress := chunk.get("prompt_progress"):
            deltas.append(Prefilling(progress["total"], progress["cache"], progress["processed"]))
            self._usage = Usage(progress["total"], progress["cache"])
        self._usage = _usage(chunk) or self._usage
        for choice in (chunk.get("choices") or ())[:1]:
            whole = "delta" not in choice and "message" in choice
            deltas += self._take_delta(choice.get("message" if whole else "delta") or {})
            self._finish = choice.get("finish_reason") or ("stop" if whole else self._finish)
            for token in (choice.get("logprobs") or {}).get("content") or ():
                self._odds.append(odds_of(token))
        return deltas

    def _take_delta(self, delta: Json) -> list[Delta]:
        deltas: list[Delta] = []
        for name in ("reasoning_content", "reasoning"):
            if thinking := delta.get(name):
                self.reasoning_field = name
                deltas += self._reader.feed_thinking(thinking)
                break
        if text := self._after_echo(delta.get("content") or ""):
            deltas += self._reader.feed(text)
        for position, call in enumerate(delta.get("tool_calls") or ()):
            deltas.append(CallDelta(self._take_call(call, position)))
        return deltas

    def _after_echo(self, text: str) -> str:
        if not self._echo:
            return text
        self._heard += text
        if self._echo.startswith(self._heard):
            return ""
        echo, self._echo = self._echo, ""
        return self._heard.removeprefix(echo)

    def _take_call(self, part: Json, position: int) -> str:
        function = part.get("function") or {}
        name, arguments = function.get("name") or "", function.get("arguments") or ""
        index, call_id = part.get("index"), part.get("id") or ""
        call = self._call_at.get(index or position)
        # Some servers number every call 0, or give no numbers at all.
        if call is None or (name and (call_id != call.id if call_id else index is None)):
            call = self._call_at[index or position] = _NativeCall(call_id)
            self._calls.append(call)
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        if name != call.name:
            call.name += name
        call.arguments.append(text)
        return name + text


def _usage(chunk: Json) -> Usage | None:
    if timings := chunk.get("timings"):
        cached = timings.get("cache_n", 0)
        return Usage(cached + timings.get("prompt_n", 0), cached, timings.get("predicted_n", 0))
    if usage := chunk.get("usage"):
        cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
        return Usage(usage.get("prompt_tokens") or 0, cached, usage.get("completion_tokens") or 0)
    return None


def odds_of(token: Json) -> dict[str, float]:
    """Of each rival for one place in the reply. Ollama reports them in this form too."""
    odds: dict[str, float] = {}
    for rival in token.get("top_logprobs") or ():
        if not isinstance(text := rival["token"] or "", str):
            raise TypeError("not text")
        odds[text] = odds.get(text, 0) + math.exp(rival["logprob"])
    return odds
