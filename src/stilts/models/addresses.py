"""Where a request goes: the server's URL as a user typed it, its key, and the proxy if any."""

import os
from urllib.parse import SplitResult, quote, unquote, urlsplit

import httpcore

from stilts.core.errors import ModelError, UsageError
from stilts.core.hosts import is_this_machine
from stilts.core.model import Endpoint
from stilts.models.reference import ServerReference

_LLAMA_URL = "http://127.0.0.1:8080"
_OPENAI_HOST = "api.openai.com"


def server_endpoint(server: ServerReference, url: str) -> Endpoint:
    """The root of a llama-server, or the API base of an OpenAI-compatible one, with its key."""
    if server.kind == "openai" and not url:
        raise UsageError("An openai: model needs --url, such as --url http://127.0.0.1:1234/v1.")
    address = _parse_url(url.strip() or _LLAMA_URL)
    path = quote(address.path, safe="/%:@").rstrip("/").removesuffix("/chat/completions")
    path = path.removesuffix("/v1") if server.kind == "llama" else path or "/v1"
    key = os.environ.get("STILTS_API_KEY", "").strip()
    if not key and (address.scheme, address.hostname) == ("https", _OPENAI_HOST):
        key = os.environ.get("OPENAI_API_KEY", "").strip()
    if not (key.isascii() and key.isprintable()):
        raise UsageError("The API key holds a character that cannot be sent. Copy it again.")
    return Endpoint(f"{address.scheme}://{address.netloc}{path}", key)


def full_url(url: str) -> str:
    """With its scheme, or empty if there is none."""
    return _parse_url(url.strip()).geturl().rstrip("/") if url.strip() else ""


def _parse_url(text: str) -> SplitResult:
    try:
        address = urlsplit(text if "://" in text else f"//{text}")
        if address.username or address.password or address.query:
            # The URL is not repeated, as it may hold a secret.
            raise UsageError("A server's URL cannot hold a login or a query. Set STILTS_API_KEY.")
        scheme = address.scheme or _likely_scheme(address)
        if scheme not in ("http", "https") or not address.hostname or address.port == 0:
            raise ValueError("not an HTTP address")
        if " " in text or not text.isprintable():
            raise ValueError("more than an address")
        return address._replace(scheme=scheme, netloc=address.netloc.encode("idna").decode())
    except ValueError as error:
        raise UsageError(f"{text!r} is not a server's address, such as {_LLAMA_URL}.") from error


def _likely_scheme(address: SplitResult) -> str:
    """A domain name on its own is a hosted service, whose key must not travel in the clear."""
    name, _, ending = (address.hostname or "").rpartition(".")
    hosted = name and ending.isalpha() and ending not in ("local", "lan", "internal", "localhost")
    return "https" if address.port == 443 or (hosted and not address.port) else "http"


def proxy_for(url: str) -> httpcore.Proxy | None:
    """The system's proxy for this URL. This machine is always dialled directly."""
    parts = urlsplit(url)
    if is_this_machine(parts.hostname or ""):
        return None
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    address = proxies.get(parts.scheme) or proxies.get("all")
    if not address or proxy_bypass(parts.netloc):
        return None
    try:
        proxy = urlsplit(address if "://" in address else f"http://{address}")
        if proxy.scheme not in ("http", "https") or not proxy.hostname or proxy.port == 0:
            raise ValueError
    except ValueError:
        raise ModelError(
            f"The proxy set for {url} is not an HTTP proxy. "
            f"Set one that is, or add {parts.hostname} to NO_PROXY."
        ) from None
    login = (
        (unquote(proxy.username).encode(), unquote(proxy.password or "").encode())
        if proxy.username
        else None
    )
    return httpcore.Proxy(f"{proxy.scheme}://{proxy.netloc.rpartition('@')[2]}", auth=login)
