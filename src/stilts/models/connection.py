"""JSON over HTTP to a model server, with each way of failing put in one line.

This uses httpcore, the layer under httpx, which takes a fifth of the time to import and loads
no certificates until it meets an https address.
"""

import asyncio
import json
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager
from typing import Any

import httpcore

from stilts.core.errors import ContextOverflowError, ModelError, ServerLostError
from stilts.core.model import Endpoint, Lease
from stilts.models.addresses import proxy_for

Json = dict[str, Any]
Route = Callable[[str], str]
"""Turns the server's URL into the URL of one of its resources."""

_CONNECT_SECONDS = 5
_LOADING_SECONDS = 600
_BUSY_SECONDS = 5
_LIMITED_SECONDS = 30
_BROKEN = (httpcore.NetworkError, httpcore.RemoteProtocolError, httpcore.ReadTimeout)
_OVERFLOW = re.compile(
    r"exceed_context_size|context_length_exceeded|(prompt|input) is too long"
    r"|(exceed|maximum|greater than).{0,60}context|context(?! deadline).{0,40}exceeded",
    re.IGNORECASE,
)
# Each holds llama.cpp's field, then the wordings of llama.cpp, OpenAI, vLLM, LM Studio and others.
_WINDOW = (
    r'"n_ctx": ?(\d+)',
    r"context (?:size|length|window)(?: is| of)?(?: only)? \(?(\d+)",
    r"tokens > (\d+)",
    r"(?:model length|limit) of (\d+)",
)
_PROMPT_TOKENS = (
    r'"n_prompt_tokens": ?(\d+)',
    r"(\d+) (?:in the messages|in your prompt|input tokens)",
    r"(?:request \(|input \(|resulted in |requested |keep the first |too long: )(\d+) tokens",
)


def at(path: str) -> Route:
    return lambda url: url + path


class UnreachableError(ModelError):
    """No connection could be made."""


class RefusedError(ModelError):
    """The server answered with an error status, before any of the reply."""

    def __init__(self, url: str, status: int, reason: str) -> None:
        advice = {
            401: " Check the API key in STILTS_API_KEY.",
            403: " Check the API key in STILTS_API_KEY.",
            404: " Check the model's name and the URL.",
            429: " Wait, and try again.",
        }
        super().__init__(f"{url} answered {status}: {reason}.{advice.get(status, '')}")
        self.status = status
        self.reason = reason


class Connection:
    """Each request has its own socket, because closing that is what stops the server."""

    def __init__(self, lease: Lease) -> None:
        self._lease = lease

    async def fetch(self, route: Route, body: Json | None = None) -> Json:
        """One JSON object: by GET, or by POST if there is a body."""
        async with self._exchange(route, body) as (url, response):
            return _decode(url, await response.aread())

    async def fetch_value(self, route: Route) -> object:
        """Any JSON value, by GET. None if the answer is not JSON."""
        async with self._exchange(route, None) as (_, response):
            return _parse(await response.aread())

    async def delete(self, route: Route, body: Json) -> None:
        async with self._exchange(route, body, "DELETE") as (_, response):
            await response.aread()

    async def stream(self, route: Route, body: Json) -> AsyncGenerator[Json, None]:
        """The server-sent events of a POST, or its one object if the server does not stream.

        The event `[DONE]` is given as `{"done": True}`.
        """
        async with self._exchange(route, body) as (url, response):
            other: list[bytes] = []
            streamed = False
            async with aclosing(_lines(response)) as lines:
                async for line in lines:
                    if not line.startswith((b"data:", b"error:")):
                        if line.strip() and not line.startswith(b":"):
                            other.append(line)
                        continue
                    streamed = True
                    field, _, data = line.partition(b":")
                    if field == b"error":
                        raise _failure(url, data)
                    if data.strip() == b"[DONE]":
                        yield {"done": True}
                        return
                    if data.strip():
                        yield _decode(url, data)
            if other and not streamed:
                yield _decode(url, b"".join(other))

    async def objects(self, route: Route, body: Json) -> AsyncGenerator[Json, None]:
        """The answer to a POST that streams one JSON object a line."""
        async with (
            self._exchange(route, body) as (url, response),
            aclosing(_lines(response)) as lines,
        ):
            async for line in lines:
                if line.strip():
                    yield _decode(url, line)

    @asynccontextmanager
    async def _exchange(
        self, route: Route, body: Json | None, method: str = ""
    ) -> AsyncIterator[tuple[str, httpcore.Response]]:
        method = method or ("GET" if body is None else "POST")
        async with self._lease() as endpoint:
            url = route(endpoint.url)
            proxy = None if endpoint.socket else proxy_for(url)
            try:
                async with (
                    httpcore.AsyncConnectionPool(uds=endpoint.socket or None, proxy=proxy) as pool,
                    _accepted(pool, method, url, endpoint, body) as response,
                ):
                    yield url, response
            except (httpcore.ConnectError, httpcore.ConnectTimeout, httpcore.ProxyError) as error:
                cause = str(error) or "timed out"
                raise UnreachableError(
                    f"Cannot reach {endpoint.socket or url} ({cause}). "
                    "Check that the server is running and that the address is right."
                ) from None
            except _BROKEN:
                raise ServerLostError(
                    f"The connection to {url} was lost before the reply ended."
                ) from None


@asynccontextmanager
async def _accepted(
    pool: httpcore.AsyncConnectionPool, method: str, url: str, endpoint: Endpoint, body: Json | None
) -> AsyncIterator[httpcore.Response]:
    """A successful response, waited for while the server is loading its model or is busy."""
    started = time.monotonic()
    while True:
        async with pool.stream(
            method,
            url,
            headers=_headers(endpoint),
            content=None if body is None else json.dumps(body).encode(),
            extensions={"timeout": {"connect": _CONNECT_SECONDS}},
        ) as response:
            if response.status < 300:
                yield response
                return
            content = await response.aread()
        reason = _reason(content)
        pause = _pause(response, reason, waited=time.monotonic() - started)
        if pause is None:
            raise _overflow(content) or RefusedError(url, response.status, reason)
        await asyncio.sleep(pause)


def _pause(response: httpcore.Response, reason: str, waited: float) -> float | None:
    """Seconds until a refused request is sent again, or None to give up."""
    if response.status not in (429, 503):
        return None
    asked = {name.lower(): value for name, value in response.headers}.get(b"retry-after", b"")
    if asked.isdigit():
        pause, patience = max(float(asked), 0.5), _LIMITED_SECONDS
    elif response.status == 429:
        pause, patience = 0.5 + waited, _LIMITED_SECONDS
    else:
        pause = min(0.05 + waited / 4, 1)
        patience = _LOADING_SECONDS if "loading" in reason.lower() else _BUSY_SECONDS
    return pause if waited + pause <= patience else None


def _headers(endpoint: Endpoint) -> dict[bytes | str, bytes | str]:
    headers: dict[bytes | str, bytes | str] = {
        "Content-Type": "application/json",
        "Accept-Encoding": "identity",
        "User-Agent": "stilts",
    }
    if endpoint.api_key:
        headers["Authorization"] = f"Bearer {endpoint.api_key}"
    return headers


async def _lines(response: httpcore.Response) -> AsyncGenerator[bytes, None]:
    # Split as bytes: a text splitter also breaks at U+2028, which a JSON string may hold.
    partial: list[bytes] = []
    async for chunk in response.aiter_stream():
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            yield b"".join((*partial, end))
            partial.clear()
        partial.append(rest)
    yield b"".join(partial)


def _decode(url: str, data: bytes) -> Json:
    value = _parse(data)
    if not isinstance(value, dict):
        raise ModelError(
            f"{url} did not answer with a JSON object, but: {_reason(data)}. "
            "Check that it is a model server."
        )
    if value.get("error") or value.get("object") == "error":
        raise _failure(url, data)
    return value


def _parse(data: bytes) -> object:
    try:
        return json.loads(data.decode(errors="replace"))
    except (ValueError, RecursionError):
        return None


def _failure(url: str, data: bytes) -> ModelError:
    return _overflow(data) or ModelError(f"{url} failed during the reply: {_reason(data)}.")


def _overflow(data: bytes) -> ContextOverflowError | None:
    text = data.decode(errors="replace")
    if not _OVERFLOW.search(text):
        return None
    return ContextOverflowError(
        f"The conversation does not fit the model's window ({_reason(data)}). "
        "Start a new session or load the model with a larger window.",
        window=_figure(text, _WINDOW),
        tokens=_figure(text, _PROMPT_TOKENS),
    )


def _figure(text: str, patterns: tuple[str, ...]) -> int | None:
    ungrouped = re.sub(r"(?<=\d),(?=\d{3})", "", text[:2000])
    found = (re.search(pattern, ungrouped, re.IGNORECASE) for pattern in patterns)
    return next((int(match[1]) for match in found if match and int(match[1])), None)


def _reason(data: bytes) -> str:
    """The message in an error's body, as one short line that is safe to print."""
    value = _parse(data)
    for key in ("error", "detail", "message"):
        if isinstance(value, Mapping) and value.get(key):
            value = value[key]
    text = value if isinstance(value, str) else data.decode(errors="replace")
    line = " ".join("".join(c if c.isprintable() else " " for c in text[:2000]).split())
    return line[:300].rstrip(".") or "(nothing)"
