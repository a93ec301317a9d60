"""An Ollama server's address, read by the rules that Ollama has for OLLAMA_HOST."""

import ipaddress
import re
from dataclasses import dataclass
from urllib.parse import quote

from stilts.core.errors import UsageError

CLOUD_HOST = "ollama.com"
SHARED_PORT = 11434

_SCHEME_PORTS = {"http": 80, "https": 443}
_HOST_AND_PORT = re.compile(r"(\[[^\[\]]*\]|[^\[\]:]*):([^\[\]:]*)")
_HOST_NAME = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*\.?")


@dataclass(frozen=True)
class Address:
    port: int
    host: str = "127.0.0.1"
    scheme: str = "http"
    path: str = ""

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}:{self.port}{self.path}"

    @property
    def is_cloud(self) -> bool:
        return self.host.removesuffix(".") == CLOUD_HOST

    @property
    def is_loopback(self) -> bool:
        numeric = _numeric(self.host)
        return numeric.is_loopback if numeric else self.host == "localhost"

    @property
    def can_be_served(self) -> bool:
        """Whether `ollama serve` on this machine could answer here."""
        return self.is_loopback and self.scheme == "http" and not self.path


def parse_address(text: str, source: str) -> Address:
    """`source` is the variable or flag that gave the text."""
    text = text.strip().strip("\"'").strip()
    if "@" in text or "?" in text:
        # The address is not repeated, as it may hold a secret.
        raise UsageError(f"{source} cannot hold a login or a query. Set STILTS_API_KEY.")
    scheme, marked, rest = text.partition("://")
    if marked:
        scheme = scheme.lower()
        port = _SCHEME_PORTS.get(scheme, 0)
    elif text == CLOUD_HOST:
        scheme, rest, port = "https", text, _SCHEME_PORTS["https"]
    else:
        scheme, rest, port = "http", text, SHARED_PORT
    host, _, path = rest.partition("/")
    if split := _HOST_AND_PORT.fullmatch(host):
        host = split[1]
        # Ollama too takes its default in place of a port that makes no sense.
        if re.fullmatch(r"[0-9]{1,5}", split[2]) and int(split[2]) <= 65535:
            port = int(split[2])
    host = _dialled(host.strip("[]").lower())
    if not (host and port and scheme in _SCHEME_PORTS and text.isprintable()):
        raise UsageError(
            f"{source} is {text!r}, which is not an address such as 127.0.0.1:{SHARED_PORT}."
        )
    return Address(port, host, scheme, quote(f"/{path}", safe="/%:").rstrip("/"))


def _dialled(host: str) -> str:
    """A server that listens everywhere is dialled on loopback. Empty if this is not a host."""
    if not host:
        return "127.0.0.1"
    if (numeric := _numeric(host)) is None:
        return host if _HOST_NAME.fullmatch(host) else ""
    if numeric.is_unspecified:
        return "127.0.0.1" if numeric.version == 4 else "::1"
    return str(numeric)


def _numeric(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return None if "%" in host else ipaddress.ip_address(host)
    except ValueError:
        return None
