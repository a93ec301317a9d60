"""What Stilts itself costs in a session, each figure beside a baseline from the same run.

    uv run python bench/session.py [--runs 7] [--turns 1000]

A stub on a loopback port stands in for the model, so only the harness is timed.
"""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from stilts.app.wiring import Launch, open_session
from stilts.core.commands import Prompt

BASELINE = [sys.executable, "-c", "import httpx, pydantic"]


class Stub(BaseHTTPRequestHandler):
    """Reads a file in reply to the user, and answers in reply to the file."""

    arrivals: list[float] = []  # noqa: RUF012

    def do_POST(self) -> None:
        self.arrivals.append(time.perf_counter())
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        delta = {"content": "It sets the rates."}
        if body["messages"][-1]["role"] == "user" and "max_tokens" not in body:
            arguments = json.dumps({"path": f"part{len(self.arrivals) % 50}.py"})
            delta = {"tool_calls": [{"function": {"name": "read_file", "arguments": arguments}}]}
        chunk = json.dumps({"choices": [{"delta": delta, "finish_reason": "stop"}]})
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {chunk}\n\ndata: [DONE]\n\n".encode())

    def log_message(self, *_: object) -> None:
        pass


def spawn(command: list[str], folder: Path) -> tuple[float, float, float]:
    """When it began and ended, and its peak memory in MB."""
    began = time.perf_counter()
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder, **quiet).pid, 0)
    if status:
        sys.exit(f"{command} failed.")
    return began, time.perf_counter(), usage.ru_maxrss / 1024


def launching(folder: Path, url: str, runs: int) -> None:
    ask = [sys.executable, "-m", "stilts", "ask", "-m", "openai:stub", "--url", url, "What is set?"]
    ours, theirs = [], []
    for _ in range(runs + 1):
        Stub.arrivals.clear()
        began, _, memory = spawn(ask, folder)
        ours.append((Stub.arrivals[0] - began, memory))
        began, ended, memory = spawn(BASELINE, folder)
        theirs.append((ended - began, memory))
    (seconds, memory), (base_seconds, base_memory) = (
        map(statistics.median, zip(*side[1:], strict=True)) for side in (ours, theirs)
    )
    print(f"Launch to first request  {seconds:.3f} s, {seconds / base_seconds:.2f} times")
    print(f"  import httpx, pydantic {base_seconds:.3f} s")
    print(f"Peak memory of ask       {memory:.0f} MB, against {base_memory:.0f} MB")


def lay_out(folder: Path) -> None:
    for n in range(50):
        (folder / f"part{n}.py").write_text("".join(f"rate{k} = {n}\n" for k in range(40)))


async def converse(folder: Path, url: str, turns: int) -> list[float]:
    """The seconds of a step in each turn."""
    settings = {"model": "openai:stub", "url": url, "context_window": 8192}
    seconds = []
    async with open_session(Launch(folder), lambda event: None, **settings) as session:
        for turn in range(turns):
            began = time.perf_counter()
            if (await session.run(Prompt(text=f"What does part {turn} do?"))).status != "done":
                sys.exit(f"Turn {turn + 1} failed.")
            seconds.append((time.perf_counter() - began) / 2)
    return seconds


def stepping(folder: Path, url: str, turns: int) -> None:
    """The window fills and empties, so each figure is a mean over twenty turns."""
    seconds = asyncio.run(converse(folder, url, turns + 10))
    early, late = statistics.mean(seconds[1:21]), statistics.mean(seconds[-20:])
    print(f"A step around turn {turns:<5} {late * 1000:.1f} ms, {late / early:.2f} times")
    print(f"  around turn 10         {early * 1000:.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--turns", type=int, default=1000)
    options = parser.parse_args()
    server = ThreadingHTTPServer(("127.0.0.1", 0), Stub)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/v1"
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["STILTS_HOME"] = str(Path(scratch, "home"))
        (folder := Path(scratch, "project")).mkdir()
        lay_out(folder)
        launching(folder, url, options.runs)
        stepping(folder, url, options.turns)


if __name__ == "__main__":
    main()
