"""The web server under load, each figure beside a baseline from the same run.

    uv run python bench/web.py [--streams 50] [--chats 10000] [--messages 1000] [--runs 5]

A stub on a loopback port stands in for the model. Pages are timed in Chromium, with an empty cache.
"""

import argparse
import asyncio
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
from playwright.sync_api import Browser, sync_playwright

from stilts.core.messages import Message
from stilts.core.model import Usage
from stilts.store.log import RunEnd
from stilts.store.sessions import Store

TOKEN = "bench"
HEADERS = {"Authorization": f"Bearer {TOKEN}"}
PIECES = 200
PIECES_A_SECOND = 25
REPLY = """Reply {n} has **bold text**, a formula, $\\frac{{a_{{{n}}}}}{{b}}$, and a list:

- the first point, which runs on for a while as points do
- the second point

```python
def scale(values, by={n}):
    return [value * by for value in values]
```
"""


class Stub(BaseHTTPRequestHandler):
    """Counts aloud, each number marked with the prompt, so that no two replies are alike."""

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for piece in pieces_for(body["messages"][-1]["content"]):
            self.send({"delta": {"content": piece}})
            time.sleep(1 / PIECES_A_SECOND)
        self.send({"delta": {}, "finish_reason": "stop"})
        self.wfile.write(b"data: [DONE]\n\n")

    def send(self, choice: dict[str, object]) -> None:
        self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())

    def log_message(self, *_: object) -> None:
        pass


class StubServer(ThreadingHTTPServer):
    request_queue_size = 512


def pieces_for(prompt: str) -> list[str]:
    return [f"{prompt}.{number}," for number in range(PIECES)]


@contextmanager
def stilts_web(home: Path, stub: str) -> Iterator[str]:
    """Gives its address. Every server that it might look for is the stub."""
    (folder := home / "project").mkdir(exist_ok=True)
    servers = dict.fromkeys(("OLLAMA_HOST", "STILTS_ROUTING_LLAMA_URL", "STILTS_URL"), stub)
    own = {"STILTS_HOME": str(home), "STILTS_TOKEN": TOKEN, "STILTS_WEB_SEARCH": "off"}
    options = "web --port 0 --no-open --json --model openai:stub --guidance free"
    command = [sys.executable, "-m", "stilts", *options.split()]
    env = os.environ | servers | own
    with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE) as server:
        try:
            yield json.loads(server.stdout.readline())["url"].partition("/?")[0]
        finally:
            server.terminate()


async def all_at_once(url: str, bodies: list[dict[str, object]]) -> tuple[float, list[list[dict]]]:
    limits = httpx.Limits(max_connections=None)
    async with httpx.AsyncClient(limits=limits, timeout=300, trust_env=False) as client:
        began = time.perf_counter()
        responses = await asyncio.gather(
            *(client.post(url, json=b, headers=HEADERS) for b in bodies)
        )
        seconds = time.perf_counter() - began
    lines = (response.text.split("\n") for response in responses)
    return seconds, [[json.loads(x[6:]) for x in each if x.startswith("data: {")] for each in lines]


def is_whole(prompt: str, events: list[dict]) -> bool:
    numbers = [event["seq"] for event in events]
    text = "".join(event["content"] for event in events if event["type"] == "message_delta")
    return (
        text == "".join(pieces_for(prompt))
        and numbers == list(range(numbers[0], numbers[-1] + 1))
        and events[-1].get("status") == "done"
    )


def streams(url: str, stub: str, count: int) -> bool:
    prompts = [str(number) for number in range(count)]
    direct = [{"messages": [{"content": prompt}]} for prompt in prompts]
    baseline, _ = asyncio.run(all_at_once(stub, direct))
    seconds, runs = asyncio.run(all_at_once(f"{url}/api/generate", [{"text": p} for p in prompts]))
    whole = sum(map(is_whole, prompts, runs))
    print(f"{count} streams at once: {whole} whole, with {sum(map(len, runs)):,} events in all")
    report("  until the last has ended", seconds, baseline, "straight from the stub")
    return whole == count


def add_chat(store: Store, folder: Path, title: str, messages: int) -> str:
    log = store.read(info := store.create(folder))
    for number in range(messages // 2):
        log.append(Message.user(f"{title}, question {number}"))
        log.append(Message.assistant(REPLY.format(n=number)))
        log.append(RunEnd(status="done", usage=Usage()))
    return info.id


def median_of(runs: int, timed: Callable[[], float]) -> float:
    return statistics.median(timed() for _ in range(runs))


def opening(browser: Browser, link: str, selector: str) -> float:
    """By the page's own clock, from the start of navigation to the frame that has the element."""
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(link, wait_until="commit")
        shown = "selector => document.querySelector(selector) && performance.now()"
        return page.wait_for_function(shown, arg=selector).json_value() / 1000


def fetching(url: str) -> float:
    response = httpx.get(url, headers=HEADERS, timeout=60, trust_env=False)
    return response.raise_for_status().elapsed.total_seconds()


def pages(browser: Browser, stub: str, chats: int, messages: int, runs: int) -> list[float]:
    with tempfile.TemporaryDirectory() as name, Store(home := Path(name)) as store:
        for number in range(chats - 1):
            add_chat(store, home / "project", f"Chat {number}", 2)
        chat = add_chat(store, home / "project", "The long chat", messages)
        with stilts_web(home, stub) as url:
            link = f"{url}/?token={TOKEN}"
            return [
                median_of(runs, lambda: opening(browser, link, "#chats .chat")),
                median_of(runs, lambda: opening(browser, f"{link}#{chat}", ".reply .code")),
                median_of(runs, lambda: fetching(f"{url}/api/chats?limit={chats}")),
                median_of(runs, lambda: fetching(f"{url}/api/chats?q=nowhere")),
                median_of(runs, lambda: fetching(f"{url}/api/chats/{chat}")),
            ]


def report(label: str, seconds: float, baseline: float, of: str) -> None:
    print(f"{label:48}{seconds:7.2f} s   ({baseline:.2f} s {of})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, usual in {"streams": 50, "chats": 10_000, "messages": 1_000, "runs": 5}.items():
        parser.add_argument(f"--{name}", type=int, default=usual)
    args = parser.parse_args()
    server = StubServer(("127.0.0.1", 0), Stub)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    stub = f"http://127.0.0.1:{server.server_port}"

    with tempfile.TemporaryDirectory() as home, stilts_web(Path(home), stub) as url:
        none_lost = streams(url, stub, args.streams)
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        small = pages(browser, stub, 1, 2, args.runs)
        large = pages(browser, stub, args.chats, args.messages, args.runs)
    labels = (
        f"The page, with a list of {args.chats:,} chats",
        f"The page, with a chat of {args.messages:,} messages",
        "API: all of those chats in one request",
        "API: a search of them that finds nothing",
        "API: all of those messages, rendered",
    )
    for label, seconds, baseline in zip(labels, large, small, strict=True):
        report(label, seconds, baseline, "with one chat of two messages")
    sys.exit(0 if none_lost else "Events were lost.")


if __name__ == "__main__":
    main()
