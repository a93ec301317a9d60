"""The adapter for Ollama's own API."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from stilts.core.model import Capabilities, Delta, Reply, Request, Usage
from stilts.models.connection import Connection, at
from stilts.models.dialects.reader import Reader
from stilts.models.ollama.chunks import read_chunks
from stilts.models.ollama.requests import Requests


class OllamaModel:
    def __init__(self, connection: Connection, requests: Requests) -> None:
        self.name = f"ollama:{requests.shown.name}"
        self.capabilities = Capabilities(requests.window, requests.native_calls, requests.thinks)
        self._connection = connection
        self._requests = requests

    async def stream(self, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        reader = Reader(replace(request, prefill=""))
        calls: list[tuple[str, str]] = []
        usage, cut_off = Usage(), False
        lines = self._connection.objects(at("/api/chat"), self._requests.chat(request))
        async with aclosing(read_chunks(lines)) as chunks:
            async for chunk in chunks:
                deltas = reader.feed_thinking(chunk.thinking) if chunk.thinking else []
                for delta in deltas + (reader.feed(chunk.text) if chunk.text else []):
                    yield delta
                calls += chunk.calls
                usage, cut_off = usage + chunk.usage, chunk.cut_off
                if reader.ran_on:
                    break
        for delta in reader.finish(calls, cut_off=cut_off):
            yield delta
        yield Reply(*reader.result(), cut_off, usage)

    async def count(self, request: Request) -> None:
        """Ollama offers no tokenizer."""

    async def aclose(self) -> None:
        """Nothing is held between requests."""
