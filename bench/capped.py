"""The `stilts` command under a cap on memory and time, for limits.py and scale.py.

A child starts with its parent's peak memory, so this file, run as a script, stands between the
two. It needs Linux, which alone enforces the cap on memory.
"""

import json
import os
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

MOST_BYTES = 2 * 10**9
MOST_SECONDS = 60
ADDRESSES = (
    *("OLLAMA_HOST", "STILTS_URL", "STILTS_ROUTING_LLAMA_URL", "STILTS_RUNTIME_HUB_URL"),
    *("STILTS_WEB_SEARXNG_URL", "STILTS_WEB_DUCKDUCKGO_URL", "STILTS_INDEX_EMBEDDING_URL"),
)


@dataclass
class Job:
    arguments: Sequence[str]
    stdin: str = ""
    settings: Mapping[str, str] = field(default_factory=dict)
    client: Callable[[dict[str, str]], str] | None = None
    """For a server: given what it announces, this makes a request and returns the answer."""


@dataclass
class Outcome:
    status: int
    seconds: float
    megabytes: float
    output: str


def tool(name: str, **arguments: object) -> Job:
    return Job(["tool", name, "-"], json.dumps(arguments))


def run(job: Job, folder: Path, stub: str, cpu: bool) -> Outcome:
    """The Stilts home lies beside `folder`. Every server that Stilts might look for is `stub`."""
    stdin, stderr, figures = (folder.with_name(name) for name in ("stdin", "stderr", "figures"))
    stdin.write_text(job.stdin)
    own = {"STILTS_HOME": str(folder.with_name("home")), "STILTS_MODEL": "openai:stub"}
    own |= {"STILTS_GUIDANCE": "free", "STILTS_9P": str(folder.with_name("9p.sock"))}
    between = [sys.executable, __file__, figures, str(MOST_SECONDS * (5 if cpu else 1))]
    with stdin.open() as source, stderr.open("w") as errors:
        process = subprocess.Popen(
            [*between, sys.executable, "-m", "stilts", *job.arguments],
            cwd=folder,
            env=os.environ | dict.fromkeys(ADDRESSES, stub) | own | dict(job.settings),
            stdin=source,
            stdout=subprocess.PIPE,
            stderr=errors,
        )
    answer = ""
    if job.client:
        try:
            answer = job.client(json.loads(process.stdout.readline()))
        finally:
            process.terminate()
    output = answer + process.communicate()[0].decode(errors="replace") + stderr.read_text()
    status, seconds, cpu_seconds, megabytes = json.loads(figures.read_text())
    return Outcome(status, cpu_seconds if cpu else seconds, megabytes, output)


def main(figures: str, patience: str, *command: str) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS))
    began, child = time.perf_counter(), os.posix_spawn(command[0], command, os.environ)

    def stop(number: int, _: object) -> None:
        with suppress(ProcessLookupError):
            os.kill(child, signal.SIGKILL if number == signal.SIGALRM else number)

    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGALRM, stop)
    signal.alarm(int(patience))
    _, status, usage = os.wait4(child, 0)
    times = (time.perf_counter() - began, usage.ru_utime + usage.ru_stime)
    exit_code = os.waitstatus_to_exitcode(status)
    Path(figures).write_text(json.dumps([exit_code, *times, usage.ru_maxrss * 1024 / 1e6]))


if __name__ == "__main__":
    main(*sys.argv[1:])
