"""Where a request goes: the server's URL as a user typed it, and the proxy if any."""

import ipaddress
from urllib.parse import quote, unquote, urlsplit

import httpcore

from stilts.core.errors import ModelError, UsageError


def server_url(typed: str) -> str:
    """With a scheme, and without a final slash or a pasted `/chat/completions`."""
    typed = typed.strip()
    try:
        parts = urlsplit(typed if "://" in typed else f"http://{typed}")
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError
        host = parts.netloc.encode("idna").decode()
    except ValueError:
        raise UsageError(
            f"{typed!r} is not a server's URL. Write it as http://HOST:PORT."
        ) from None
    if parts.username or parts.query:
        raise UsageError("A server's URL cannot hold a login or a query. Set an API key instead.")
    path = quote(parts.path, safe="/%:@").rstrip("/").removesuffix("/chat/completions")
    return f"{parts.scheme}://{host}{path}"


def proxy_for(url: str) -> httpcore.Proxy | None:
    """The system's proxy for this URL. This machine is always dialled directly."""
    parts = urlsplit(url)
    if _is_this_machine(parts.hostname or ""):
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


def _is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified
