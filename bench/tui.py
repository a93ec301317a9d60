"""What the terminal UI costs, each figure beside a baseline from the same run.

    uv run python bench/tui.py [--runs 7] [--messages 2000] [--seconds 20]

The real program runs on a pseudo-terminal of 120 by 40, and times are taken from its output.
The baselines are an empty Textual app, one that has only a text area, and `stilts ask`.
A stub on a loopback port streams prose, a list and a long block of code at 25 tokens a second.
"""

import argparse
import json
import os
import pty
import re
import select
import statistics
import subprocess
import sys
import tempfile
import termios
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil

from stilts.core.messages import Message
from stilts.store.sessions import Store

STILTS = [sys.executable, "-m", "stilts"]
TEXTUAL = """
from textual.app import App
from textual.widgets import {widget}
class Baseline(App):
    def compose(self):
        yield {widget}("Ask")
Baseline().run()
"""
TOKENS_A_SECOND = 25
PATIENCE_SECONDS = 60


def reply(tokens: int) -> list[str]:
    """A quarter is prose, a quarter a list, and half code. No line repeats, or a guard stops it."""
    lines = range(tokens // 40 + 1)
    prose = " ".join(
        f"Step {n} reads `part{n}.py` and **checks** rate {n * 7} there." for n in lines
    )
    items = "".join(f"- Rate {n} is set to {n * 3} in *part{n}*\n" for n in lines)
    code = "".join(
        f"rate{n} = scale({n}, by={n * 5}) + 1  # of part {n}\n" for n in range(2 * len(lines))
    )
    return re.findall(r"\s*\S+", f"{prose}\n\n{items}\n```python\n{code}```\n")


class Stub(BaseHTTPRequestHandler):
    tokens: list[str] = []  # noqa: RUF012
    began, ended = threading.Event(), threading.Event()

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        if "max_tokens" not in body:
            self.began.set()
            start = time.perf_counter()
            for n, token in enumerate(self.tokens):
                time.sleep(max(start + n / TOKENS_A_SECOND - time.perf_counter(), 0))
                self.chunk({"delta": {"content": token}})
            self.ended.set()
            time.sleep(0.2)  # `ask` must still be there when its time is read.
        self.chunk({"delta": {"content": "."}, "finish_reason": "stop"})

    def chunk(self, choice: dict[str, object]) -> None:
        self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())

    def log_message(self, *_: object) -> None:
        pass


class Terminal:
    def __init__(self, end: int, process: psutil.Process) -> None:
        self.end = end
        self.process = process

    def read(self, seconds: float) -> bytes:
        return os.read(self.end, 1 << 16) if select.select([self.end], [], [], seconds)[0] else b""

    def wait_for(self, text: str) -> None:
        seen = b""
        while text.encode() not in seen:
            if not (more := self.read(PATIENCE_SECONDS)):
                sys.exit(f"{text!r} never came.")
            seen += more

    def settle(self, seconds: float) -> None:
        while self.read(seconds):
            pass

    def cpu_seconds_at(self, moment: threading.Event) -> float:
        while not moment.is_set():
            self.read(0.02)
        return sum(self.process.cpu_times()[:2])


@contextmanager
def terminal(command: list[str], folder: Path) -> Iterator[Terminal]:
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(ours, (40, 120))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    child = subprocess.Popen(command, cwd=folder, start_new_session=True, **streams)
    try:
        yield Terminal(ours, psutil.Process(child.pid))
    finally:
        child.kill()
        child.wait()
        os.close(ours)
        os.close(theirs)


def baseline(widget: str) -> list[str]:
    return [sys.executable, "-c", TEXTUAL.format(widget=widget)]


def first_frame(folder: Path, runs: int) -> None:
    def seconds_to(command: list[str], *texts: str) -> list[float]:
        began = time.perf_counter()
        with terminal(command, folder) as screen:
            return [screen.wait_for(text) or time.perf_counter() - began for text in texts]

    rounds = [
        [*seconds_to(STILTS, "for a change", "approve"), *seconds_to(baseline("Static"), "Ask")]
        for _ in range(runs + 1)
    ]
    frame, ready, empty = map(statistics.median, zip(*rounds[1:], strict=True))
    print(f"First frame              {frame:.2f} s, {frame / empty:.2f} times")
    print(f"  an empty Textual app   {empty:.2f} s")
    print(f"  the session is open at {ready:.2f} s")


def echo(folder: Path, home: Path, messages: int) -> None:
    with Store(home) as store, store.claim(store.create(folder)) as log:
        for n in range(messages // 2):
            log.append(Message.user(f"What does part {n} do?"))
            log.append(Message.assistant("".join(reply(60))))

    def milliseconds(command: list[str], ready: str) -> str:
        times = []
        with terminal(command, folder) as screen:
            screen.wait_for(ready)
            for letter in "αβγδεζηθικλμνξοπρστυφχψωабвгдежзиклмнопр":  # None is on the screen yet.
                screen.settle(0.1)
                began = time.perf_counter()
                os.write(screen.end, letter.encode())
                screen.wait_for(letter)
                times.append((time.perf_counter() - began) * 1000)
        return f"median {statistics.median(times):.0f} ms, at most {max(times):.0f} ms"

    print(f"A key, {messages} messages     {milliseconds([*STILTS, '--resume'], 'approve')}")
    print(f"  a bare text area       {milliseconds(baseline('TextArea'), 'Ask')}")


def streaming(folder: Path, url: str, seconds: float) -> None:
    Stub.tokens = reply(int(seconds * TOKENS_A_SECOND))
    options = ["-m", "openai:stub", "--url", url, "--no-tools"]

    def share(screen: Terminal) -> float:
        before = screen.cpu_seconds_at(Stub.began)
        used = screen.cpu_seconds_at(Stub.ended) - before
        Stub.began.clear()
        Stub.ended.clear()
        return used * TOKENS_A_SECOND / len(Stub.tokens)

    with terminal([*STILTS, *options], folder) as screen:
        screen.wait_for("approve")
        os.write(screen.end, b"Go\r")
        print(f"Streaming                {share(screen):.1%} of a core")
    with terminal([*STILTS, "ask", *options, "Go"], folder) as screen:
        print(f"  stilts ask             {share(screen):.1%} of a core")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--messages", type=int, default=2000)
    parser.add_argument("--seconds", type=float, default=20)
    options = parser.parse_args()
    server = ThreadingHTTPServer(("127.0.0.1", 0), Stub)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as scratch:
        home, folder = Path(scratch, "home"), Path(scratch, "project").resolve()
        os.environ |= {"STILTS_HOME": str(home), "TERM": "xterm-256color"}
        folder.mkdir()
        first_frame(folder, options.runs)
        echo(folder, home, options.messages)
        streaming(folder, f"http://127.0.0.1:{server.server_port}/v1", options.seconds)


if __name__ == "__main__":
    main()
