"""The real web server in a thread of its own, and a client that has its token."""

import asyncio
import json
import threading
import time
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

from stilts.app.hub import Hub
from stilts.app.wiring import Launch
from stilts.frontends.web.server import serve

_PATIENCE_SECONDS = 30


@dataclass
class App:
    link: str
    root: Path
    hub: Hub
    loop: asyncio.AbstractEventLoop

    def __post_init__(self):
        self.url, _, self.token = self.link.partition("/?token=")
        self.headers = {"Authorization": f"Bearer {self.token}"}
        self.api = httpx.Client(
            base_url=f"{self.url}/api", headers=self.headers, timeout=60, trust_env=False
        )

    def inside(self, coroutine):
        """Run it on the server's loop, as another front end of the hub would."""
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result()

    def new(self, **fields):
        return self.api.post("/chats", json=fields).raise_for_status().json()["id"]

    def ask(self, chat, text, **fields):
        """The events of a whole run."""
        body = {"chatId": chat, "text": text, **fields}
        return events_in(self.api.post("/generate", json=body).raise_for_status())

    def start(self, chat, text):
        with self.api.stream("POST", "/generate", json={"chatId": chat, "text": text}) as response:
            response.raise_for_status()

    def chat(self, chat):
        return self.api.get(f"/chats/{chat}").raise_for_status().json()

    def when(self, chat, condition):
        """The chat, once the condition holds of it."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not condition(found := self.chat(chat)):
            assert time.monotonic() < deadline, found
            time.sleep(0.02)
        return found


def events_in(response):
    lines = response.text.split("\n")
    return [json.loads(line[6:]) for line in lines if line.startswith("data: ")]


@contextmanager
def running(root, **flags):
    started = Future()

    async def main():
        async with Hub(Launch(root), flags) as hub:
            loop, task = asyncio.get_running_loop(), asyncio.current_task()

            def announce(link):
                started.set_result((App(link, root, hub, loop), task))

            with suppress(asyncio.CancelledError):
                await serve(hub, 0, open_browser=False, announce=announce)

    thread = threading.Thread(target=lambda: asyncio.run(main()))
    thread.start()
    app, task = started.result(_PATIENCE_SECONDS)
    try:
        with app.api:
            yield app
    finally:
        app.loop.call_soon_threadsafe(task.cancel)
        thread.join()
