"""Running a page's scripts in a Chromium that has no network of its own.

Each request that the page makes is answered by the guarded client.
"""

from __future__ import annotations

import asyncio
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from stilts.core.errors import ToolError
from stilts.knowledge.web.client import Client, Response, host_of, parse_url, port_of
from stilts.runtime.extras import require_extra

if TYPE_CHECKING:
    from playwright.async_api import Browser, Route

_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "chrome")
_NO_NETWORK = (
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
)
_NEEDED = ("document", "script", "stylesheet", "xhr", "fetch")
_MOST_REQUESTS = 150


async def render(client: Client, response: Response, program: str) -> bytes:
    """The page's HTML in UTF-8, once its scripts have run."""
    require_extra("browser", "That")
    from playwright.async_api import Error, async_playwright

    found = program or next(filter(None, map(shutil.which, _PROGRAMS)), None)
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # Its sandbox cannot start as root.
    async with async_playwright() as playwright:
        try:
            browser = await playwright.chromium.launch(
                executable_path=found, args=_NO_NETWORK, chromium_sandbox=not is_root
            )
        except Error as error:
            raise ToolError(
                "Chromium did not start. Install it, name it in web.browser, or run"
                f" `playwright install chromium`. ({_first_line(error)})"
            ) from None
        try:
            async with asyncio.timeout(client.seconds):
                html = await _load(browser, client, response)
        except TimeoutError:
            raise ToolError(
                f"Its scripts ran for over {client.seconds:g} s (web.seconds)."
            ) from None
        except Error as error:
            raise ToolError(f"Chromium could not show it: {_first_line(error)}") from None
        finally:
            await browser.close()
    if len(html) > client.max_bytes:
        raise ToolError(f"Its scripts made over {client.max_bytes:,} bytes (web.max_bytes).")
    return html


async def _load(browser: Browser, client: Client, response: Response) -> bytes:
    from playwright.async_api import TimeoutError as StillLoading

    url = parse_url(response.url)
    guard = client.guard.only(host_of(url), port_of(url))
    relay = _Relay(replace(client, guard=guard), response, client.max_bytes)
    context = await browser.new_context(service_workers="block", accept_downloads=False)
    await context.route("**/*", relay.answer)
    page = await context.new_page()
    await page.goto(response.url, wait_until="commit")
    with suppress(StillLoading):  # A page that polls is never idle, and has its text by then.
        await page.wait_for_load_state("networkidle", timeout=client.seconds * 500)
    html = await page.content()
    await context.unroute_all(behavior="ignoreErrors")
    return html.encode(errors="replace")


@dataclass
class _Relay:
    client: Client
    first: Response
    bytes_left: int
    requests_left: int = _MOST_REQUESTS

    async def answer(self, route: Route) -> None:
        request = route.request
        self.requests_left -= 1
        is_spent = self.requests_left < 0 or self.bytes_left < 0
        if is_spent or request.method != "GET" or request.resource_type not in _NEEDED:
            return await route.abort()
        try:
            is_first = request.url == self.first.url
            response = self.first if is_first else await self.client.request(request.url)
        except ToolError:
            return await route.abort()
        self.bytes_left -= len(response.body)
        kind = response.headers["content-type"]
        return await route.fulfill(status=response.status, content_type=kind, body=response.body)


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:200]
