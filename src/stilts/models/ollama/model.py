"""The adapter for Ollama's own API."""

from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from dataclasses import replace

from stilts.core.errors import ContextOverflowError, ModelError
from stilts.core.model import CallDelta, Capabilities, Delta, Reply, Request, Usage
from stilts.models.connection import Connection, RefusedError, at
from stilts.models.dialects.reader import Reader
from stilts.models.ollama.choosing import choose
from stilts.models.ollama.chunks import Chunk, read_chunks
from stilts.models.ollama.raw import RawReply
from stilts.models.ollama.requests import Requests

_DENSE_CHARS_PER_TOKEN = 3


class OllamaModel:
    def __init__(self, connection: Connection, requests: Requests, *, raw_mode: bool) -> None:
        """`raw_mode`: the server renders prompts on request, and gives the odds of tokens."""
        self.name = f"ollama:{requests.shown.name}"
        self._connection = connection
        self._requests = requests
        self._raw_mode = raw_mode
        self._opens_thinking = False

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(
            context_window=self._requests.window,
            native_calls=self._requests.native_calls,
            thinking=self._requests.thinks or self._opens_thinking,
            prefill=self._raw_mode,
            constraints=self._raw_mode,
            odds=self._raw_mode,
            vision="vision" in self._requests.shown.capabilities,
            parameters=self._requests.shown.parameter_count,
        )

    async def stream(self, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        raw = await self._begin_raw(request)
        if not raw:
            request = replace(request, prefill="", choices=())
        reader = Reader(request, opens_thinking=self._opens_thinking)
        calls: list[tuple[str, str]] = []
        odds: list[Mapping[str, float]] = []
        last = Chunk()
        async with aclosing(self._chunks(request, raw)) as chunks:
            async for last in chunks:
                calls += last.calls
                odds += last.odds
                for delta in _deltas(reader, last):
                    yield delta
                if reader.ran_on:
                    break
        self._check_whole(request, last.usage)
        for delta in reader.finish(calls, cut_off=last.cut_off):
            yield delta
        self._opens_thinking = reader.opens_thinking
        yield Reply(*reader.result(), last.cut_off, last.usage, tuple(odds))

    async def count(self, request: Request) -> None:
        """Ollama offers no tokenizer."""

    async def aclose(self) -> None:
        """Nothing is held between requests."""

    async def _begin_raw(self, request: Request) -> RawReply | None:
        if not (self._raw_mode and (request.prefill or request.choices)):
            return None
        raw = await RawReply.begin(self._connection, self._requests, request)
        self._raw_mode = raw is not None
        return raw

    def _chunks(self, request: Request, raw: RawReply | None) -> AsyncGenerator[Chunk, None]:
        if not raw:
            return self._chat(request)
        return self._choice(request, raw) if request.choices else raw.chunks()

    async def _choice(self, request: Request, raw: RawReply) -> AsyncGenerator[Chunk, None]:
        temperature, seed = self._requests.temperature(request), self._requests.sampling.seed
        text, steps = await choose(raw, request.choices, temperature or 0, seed)
        yield Chunk(text, odds=tuple(steps) if request.odds else (), done=True, usage=raw.usage)

    async def _chat(self, request: Request) -> AsyncGenerator[Chunk, None]:
        while True:
            body = self._requests.chat(request)
            lines = self._connection.objects(at("/api/chat"), body)
            try:
                async with aclosing(read_chunks(lines)) as chunks:
                    async for chunk in chunks:
                        yield chunk
                return
            except RefusedError as refusal:
                if refusal.status == 401 and self._requests.is_cloud:
                    raise ModelError(f"{self.name} needs an account. Run: ollama signin") from None
                if not ("think" in refusal.reason and isinstance(body.get("think"), str)):
                    raise
                self._requests.has_think_levels = False

    def _check_whole(self, request: Request, usage: Usage) -> None:
        """Older servers ignore `truncate`, and answer a prompt that they have cut."""
        read, window = usage.prompt_tokens, self._requests.window
        if self._requests.is_cloud or not read:
            return
        arguments = (str(call.arguments) for message in request.messages for call in message.calls)
        text = "\n".join([*(message.text for message in request.messages), *arguments])
        # A word is at least a token. A low count alone proves nothing: some leave out the cache.
        may_overflow = len(text) > window * _DENSE_CHARS_PER_TOKEN
        if read >= window or (may_overflow and read < len(text.split())):
            raise ContextOverflowError(
                f"The conversation does not fit the model's window (Ollama cut it to {read:,} "
                "tokens). Start a new session or load the model with a larger window."
            )


def _deltas(reader: Reader, chunk: Chunk) -> list[Delta]:
    deltas = reader.feed_thinking(chunk.thinking) if chunk.thinking else []
    deltas += reader.feed(chunk.text) if chunk.text else []
    return deltas + [CallDelta(name + arguments) for name, arguments in chunk.calls]
