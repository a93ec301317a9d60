"""Who may use the server: whoever has the token, from the app's own page or from no page."""

import os
import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import urlencode

from stilts.core.errors import UsageError

_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)
_TOKEN = re.compile(r"[A-Za-z0-9._~+/=-]+")


@dataclass
class Access:
    token: str
    cookie: str
    """Its name. Browsers share cookies between ports, so each port has its own."""
    _tickets: set[str] = field(default_factory=set)

    @classmethod
    def for_port(cls, port: int) -> Self:
        token = os.environ.get("STILTS_TOKEN", "").strip() or secrets.token_urlsafe(24)
        if not _TOKEN.fullmatch(token):
            raise UsageError("STILTS_TOKEN may hold only ASCII letters, digits and ._~+/=-")
        return cls(token, f"stilts_{port}")

    def query(self, *, once: bool = False) -> str:
        """That of a launch link."""
        if once:
            self._tickets.add(ticket := secrets.token_urlsafe(24))
        return "?" + urlencode({"token": ticket if once else self.token})

    def redeem(self, given: str) -> bool:
        is_ticket = given in self._tickets
        self._tickets.discard(given)
        return is_ticket or self._is_token(given)

    def admits(self, headers: Mapping[str, str], cookies: Mapping[str, str]) -> bool:
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        is_bearer = scheme.lower() == "bearer"
        return self._is_token(bearer.strip() if is_bearer else cookies.get(self.cookie, ""))

    def _is_token(self, given: str) -> bool:
        return secrets.compare_digest(given.encode(errors="replace"), self.token.encode())


def why_foreign(headers: Mapping[str, str], *, is_api: bool) -> str:
    """Empty for a request that another site cannot have made. Any port passes, for tunnels."""
    host = headers.get("host", "")
    if not _LOOPBACK.fullmatch(host):
        return "The Host header must be 127.0.0.1 or localhost."
    is_own_origin = headers.get("origin", f"http://{host}") == f"http://{host}"
    is_own_site = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
    if not is_own_origin or (is_api and not is_own_site):
        return "Requests from other origins are refused."
    return ""
