"""What `stilts serve` costs its clients, each figure beside a baseline from the same run.

    uv run python bench/protocols.py [--sessions 100] [--reads 1000] [--runs 30]

The server is a process of its own, and the client is python-9p. A stub on a loopback port stands
in for the model.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

import psutil
import py9p

READ, WRITE, BOTH = range(3)
DELTAS = 2_000
FIDS = count(1)


class Stub(BaseHTTPRequestHandler):
    """Gives a long answer, a word at a time."""

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        choices = [{"delta": {"content": f"word{n} "}} for n in range(DELTAS)]
        choices.append({"delta": {}, "finish_reason": "stop"})
        chunks = [*(json.dumps({"choices": [choice]}) for choice in choices), "[DONE]"]
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write("".join(f"data: {chunk}\n\n" for chunk in chunks).encode())

    def log_message(self, *_: object) -> None:
        pass


class Server:
    def __init__(self, pid: int, socket: Path) -> None:
        self._process, self._socket = psutil.Process(pid), socket
        self.client = self.connect()

    @property
    def megabytes(self) -> float:
        return self._process.memory_info().rss / 1e6

    def connect(self) -> py9p.Client:
        client = py9p.Client.connect_unix(str(self._socket))
        client.negotiate()
        client.attach(0, uname="bench")
        return client

    def use(self, path: str, mode: int, text: str = "") -> str:
        """Open, write or read or both, and close."""
        fid = opened(self.client, path, mode)
        if mode != READ:
            self.client.write(fid, text.encode())
        data = self.client.read(fid) if mode != WRITE else b""
        self.client.clunk(fid)
        return data.decode().strip()

    def new_agent(self) -> str:
        return f"session/{self.use('session/new', BOTH)}/agent/main"


def opened(client: py9p.Client, path: str, mode: int) -> int:
    client.walk(0, fid := next(FIDS), path)
    client.open(fid, mode)
    return fid


@contextmanager
def serving(url: str) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as scratch:
        (project := Path(scratch, "project")).mkdir()
        socket, env = Path(scratch, "9p"), os.environ | {"STILTS_HOME": f"{scratch}/home"}
        command = [sys.executable, "-m", "stilts", "serve", "--9p", socket, "--port", "0", "--json"]
        command += ["--model", "openai:stub", "--url", url, "--guidance", "free"]
        with subprocess.Popen(command, cwd=project, env=env, stdout=subprocess.PIPE) as process:
            try:
                process.stdout.readline()
                yield Server(process.pid, socket)
            finally:
                process.terminate()


def idling(server: Server, sessions: int) -> list[str]:
    server.use("session/idx", READ)
    before = server.megabytes
    agents = [server.new_agent() for _ in range(sessions)]
    print(f"{sessions} idle sessions add      {server.megabytes - before:.0f} MB")
    print(f"  the server with none     {before:.0f} MB")
    return agents


def reading(server: Server, agents: list[str], reads: int) -> None:
    """Each is a walk, an open, a read and a clunk."""

    def timed() -> str:
        times = []
        for _ in range(reads):
            began = time.perf_counter()
            server.use(f"{agents[0]}/state", READ)
            times.append((time.perf_counter() - began) * 1000)
        slow = statistics.quantiles(times, n=100)[-1]
        return f"{statistics.median(times):.2f} ms, and {slow:.2f} at the 99th percentile"

    alone = timed()
    for tag, agent in enumerate(agents, 60_000):
        fid = opened(server.client, f"{agent}/statewait", READ)
        py9p.write_message(server.client.transport, py9p.Tread(fid=fid, count=100, tag=tag))
    print(f"state, as {len(agents)} reads block  {timed()}")
    print(f"  as none does             {alone}")


def running(server: Server, runs: int, *, stalled: bool) -> str:
    """The stalled reader asks for a thousand reads of the feed, and takes no reply."""
    agent, stuck = server.new_agent(), server.connect()
    if stalled:
        fid = opened(stuck, f"{agent}/feed", READ)
        asks = (py9p.Tread(fid=fid, count=8000, tag=tag).to_bytes() for tag in range(1000))
        stuck.transport.sendall(b"".join(asks))
    times, memory = [], []
    for _ in range(runs):
        began = time.perf_counter()
        server.use(f"{agent}/prompt", WRITE, "Go on.")
        server.use(f"{agent}/result", READ)
        times.append(time.perf_counter() - began)
        server.use(f"{agent}/ctl", WRITE, "clear")
        memory.append(server.megabytes)
    growth = memory[-1] - memory[runs // 2]
    return f"{statistics.median(times):.3f} s, and {growth:+.1f} MB over the second half"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sessions", type=int, default=100)
    parser.add_argument("--reads", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=30)
    options = parser.parse_args()
    stub = ThreadingHTTPServer(("127.0.0.1", 0), Stub)
    threading.Thread(target=stub.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{stub.server_port}/v1"
    with serving(url) as server:
        reading(server, idling(server, options.sessions), options.reads)
    for label, stalled in (("A run, with a stalled reader", True), ("  with no reader", False)):
        with serving(url) as server:
            print(f"{label:29}{running(server, options.runs, stalled=stalled)}")


if __name__ == "__main__":
    main()
