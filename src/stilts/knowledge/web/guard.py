"""Which addresses a page, a redirect or a model may lead to."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address
from urllib.parse import urlsplit

from stilts.core.errors import ToolError

Resolve = Callable[[str], Awaitable[list[str]]]

_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")


class PrivateAddressError(ToolError):
    """The host is on this machine or its network, and the user has not listed it."""


async def system_resolver(host: str) -> list[str]:
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise ToolError(f"{host} was not found. Check the address and the network.") from None
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


@dataclass(frozen=True)
class Guard:
    listed: Sequence[str] = ()
    """Each is a host, a host with its port, or a URL."""
    resolve: Resolve = system_resolver

    def lists(self, host: str, port: int) -> bool:
        return not {(_plain(host), port), (_plain(host), None)}.isdisjoint(map(_entry, self.listed))

    def only(self, host: str, port: int) -> "Guard":
        """For what a page loads: being listed does not open one host to another's scripts."""
        return replace(self, listed=[_named(host, port)] * self.lists(host, port))

    async def addresses(self, host: str, port: int) -> list[str]:
        """Dial these and never the name, which could give another address the second time."""
        found = await self.resolve(host)
        private = [address for address in found if not is_public(ip_address(address))]
        if private and not self.lists(host, port):
            where = "" if host == private[0] else f"at {private[0]}, "
            raise PrivateAddressError(
                f"{host} is {where}a private address. To allow it, the user can add"
                f' "{_named(host, port)}" to web.allow_hosts.'
            )
        return found


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv4Address):
        return address.is_global and not address.is_multicast
    if address in _NAT64:
        return is_public(IPv4Address(address.packed[-4:]))
    if carried := address.ipv4_mapped or address.sixtofour:
        return is_public(carried)
    return address in _GLOBAL_UNICAST and address.is_global


def _entry(text: str) -> tuple[str, int | None]:
    text = text.strip()
    try:
        parts = urlsplit(text if "://" in text else f"//{text}")
        return _plain(parts.hostname or text), parts.port
    except ValueError:  # An IPv6 address without its brackets.
        return _plain(text), None


def _named(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _plain(host: str) -> str:
    return host.lower().removesuffix(".")
