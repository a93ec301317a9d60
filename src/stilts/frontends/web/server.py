"""Serving the app and its API on this machine's loopback address."""

import asyncio
import os
import socket
import sys
import webbrowser
from collections.abc import Callable, Generator
from contextlib import contextmanager
from pathlib import Path
from threading import Thread

import uvicorn

from stilts.app.config import load_config
from stilts.app.hub import Hub
from stilts.core.errors import StiltsError
from stilts.frontends.web.access import Access
from stilts.frontends.web.app import make_app

HOST = "127.0.0.1"

_GRACE_SECONDS = 2


def tell(link: str) -> None:
    print(f"Stilts is at {link}\nCtrl-C stops it.", file=sys.stderr, flush=True)


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Generator[None, None, None]:
        """Ctrl-C is the caller's, who may be serving more than this."""
        yield

    def leave(self) -> None:
        """Streams never end by themselves, so their clients are hung up on."""
        self.should_exit = True
        for connection in self.server_state.connections:
            connection.transport.close()


async def serve(
    hub: Hub,
    port: int,
    *,
    open_browser: bool,
    announce: Callable[[str], None] = tell,
    chat_id: str = "",
) -> None:
    """Until it is cancelled. Port 0 is any free one. `announce` is given the launch link."""
    with _listening(port) as listener:
        port = listener.getsockname()[1]
        access = Access.for_port(port)
        load_config(hub.launch.directory or Path.cwd(), hub.flags)  # A bad setting ends it here.
        config = uvicorn.Config(
            make_app(hub, access),
            log_level="warning",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        server = _Server(config)
        serving = asyncio.create_task(server.serve([listener]))
        address, place = f"http://{HOST}:{port}/", f"#{chat_id}" if chat_id else ""
        announce(f"{address}{access.query()}{place}")
        if open_browser:
            # Other users can read a browser's command line, so it gets a link that works once.
            link = f"{address}{access.query(once=True)}{place}"
            Thread(target=webbrowser.open, args=(link,), daemon=True).start()
        try:
            await asyncio.shield(serving)
        finally:
            server.leave()
            await serving


def _listening(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port), backlog=512)
    except OSError as error:
        why = os.strerror(error.errno or 0)
        raise StiltsError(f"Cannot listen on {HOST}:{port}: {why}. Name another --port.") from None
