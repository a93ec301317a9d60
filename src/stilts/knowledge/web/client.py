"""HTTP that dials only what the guard has passed, and is bounded in size and time."""

import asyncio
import re
import ssl
import zlib
from collections.abc import AsyncIterator, Iterable, Mapping
from dataclasses import dataclass
from email.message import Message
from functools import cache
from typing import Any
from urllib.parse import urlencode

import httpcore
import httpx

from stilts.core.errors import ToolError
from stilts.knowledge.web.guard import Guard
from stilts.models.addresses import proxy_for

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?!\d)", re.IGNORECASE)
_MOST_REDIRECTS = 8
_REDIRECTS = (301, 302, 303, 307, 308)
_LONGEST_URL = 4_000
_CONNECT_SECONDS = 5
_HEADERS = {
    "User-Agent": "Mozilla/5.0 (compatible; Stilts)",
    "Accept": "*/*",
    "Accept-Encoding": "gzip",
}
_FAILURES = (
    httpcore.NetworkError,
    httpcore.ProtocolError,
    httpcore.ProxyError,
    httpcore.TimeoutException,
    zlib.error,
)


@dataclass(frozen=True)
class Response:
    url: str
    """After any redirects."""
    status: int
    headers: Message
    body: bytes

    @property
    def kind(self) -> str:
        return self.headers.get_content_type() if self.headers["content-type"] else ""


def parse_url(text: str) -> httpx.URL:
    """One without a scheme is taken for https, as a browser takes it."""
    text = text.strip().strip("<>")
    try:
        url = httpx.URL(text if _SCHEME.match(text) else f"https://{text}")
        if url.scheme not in ("http", "https") or not url.host or len(text) > _LONGEST_URL:
            raise ValueError
        if "%" in url.host or not 0 < port_of(url) < 2**16:
            raise ValueError
    except (httpx.InvalidURL, ValueError):
        raise ToolError(f"{text[:80]!r} is not an http or https address.") from None
    if url.userinfo:
        raise ToolError("An address cannot hold a login. Only public pages can be read.")
    return url.copy_with(fragment=None)


def host_of(url: httpx.URL) -> str:
    return url.raw_host.decode()


def port_of(url: httpx.URL) -> int:
    return url.port if url.port is not None else 443 if url.scheme == "https" else 80


@dataclass(frozen=True)
class Client:
    """It keeps no cookies and no connections."""

    guard: Guard
    max_bytes: int
    seconds: float

    async def request(
        self,
        address: str,
        *,
        form: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Response:
        """GET, or POST a form. Any status is a response, but a failure is a `ToolError`."""
        url, sent = parse_url(address), _HEADERS | dict(headers or {})
        try:
            async with asyncio.timeout(self.seconds):
                for _ in range(_MOST_REDIRECTS + 1):
                    response = await self._once(url, form, sent)
                    if response.status not in _REDIRECTS or not response.headers["location"]:
                        return response
                    url = parse_url(str(url.join(response.headers["location"])))
                    form = form if response.status >= 307 else None
        except TimeoutError:
            raise ToolError(f"{url.host} took over {self.seconds:g} s (web.seconds).") from None
        except (*_FAILURES, httpx.InvalidURL, ssl.SSLError, ValueError) as error:
            why = str(error).rstrip(".") or type(error).__name__
            raise ToolError(f"Could not read from {url.netloc.decode()}: {why[:200]}.") from None
        raise ToolError(f"{address} redirects more than {_MOST_REDIRECTS} times.")

    async def _once(
        self, url: httpx.URL, form: Mapping[str, str] | None, headers: dict[str, str]
    ) -> Response:
        host, port, proxy = host_of(url), port_of(url), proxy_for(str(url))
        if proxy and not self.guard.lists(host, port):
            await self.guard.addresses(host, port)  # The proxy dials, so this is all we can do.
        if form is not None:
            headers = headers | {"Content-Type": "application/x-www-form-urlencoded"}
        pool = httpcore.AsyncConnectionPool(
            ssl_context=_certificates() if url.scheme == "https" else None,
            proxy=proxy,
            network_backend=None if proxy else _GuardedNetwork(self.guard),
        )
        async with (
            pool,
            pool.stream(
                "GET" if form is None else "POST",
                httpcore.URL(
                    scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path
                ),
                headers=[("Host", url.netloc), *headers.items()],
                content=None if form is None else urlencode(form, errors="replace").encode(),
            ) as response,
        ):
            received = Message()
            for name, value in response.headers:
                received[name.decode()] = value.decode(errors="replace")
            is_redirect = response.status in _REDIRECTS
            body = b"" if is_redirect else await self._body(url, received, response.aiter_stream())
            return Response(str(url), response.status, received, body)

    async def _body(self, url: httpx.URL, headers: Message, chunks: AsyncIterator[bytes]) -> bytes:
        too_large = ToolError(f"{url} is larger than {self.max_bytes:,} bytes (web.max_bytes).")
        if int(headers["content-length"] or 0) > self.max_bytes:
            raise too_large
        encoding = (headers["content-encoding"] or "identity").lower()
        unpacker = None if encoding == "identity" else zlib.decompressobj(32 + zlib.MAX_WBITS)
        body = bytearray()
        async for chunk in chunks:
            body += unpacker.decompress(chunk, self.max_bytes + 1) if unpacker else chunk
            if len(body) > self.max_bytes:
                raise too_large
            if unpacker and unpacker.eof:
                break
        if unpacker and body and not unpacker.eof:
            raise zlib.error("the page was cut short")
        return bytes(body)


class _GuardedNetwork(httpcore.AsyncNetworkBackend):
    def __init__(self, guard: Guard) -> None:
        self._guard = guard

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> httpcore.AsyncNetworkStream:
        network = httpcore.AnyIOBackend()
        *others, last = await self._guard.addresses(host, port)
        for address in others:
            try:
                return await network.connect_tcp(address, port, _CONNECT_SECONDS)
            except (httpcore.ConnectError, httpcore.ConnectTimeout):
                continue
        return await network.connect_tcp(last, port)


@cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()
