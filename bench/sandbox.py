"""What the sandbox adds to a command, and how long a snapshot of unchanged files takes.

    uv run python bench/sandbox.py [--files 5000] [--runs 40] [--cpu]

Commands are timed beside a bare subprocess, and snapshots beside a walk that only stats each
file. The rows take turns, so a busy moment costs them all alike. It needs Linux or macOS.
"""

import argparse
import asyncio
import os
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from index import lay_out

from stilts.safety.sandbox import BACKENDS, Sandbox
from stilts.safety.settings import CommandSettings
from stilts.safety.view import Reach
from stilts.workspace.paths import Workspace
from stilts.workspace.undo import History

COMMAND = ["/bin/sh", "-c", ":"]

Step = Callable[[], Awaitable[object]]
Clock = Callable[[], float]


def cpu_time() -> float:
    """Ours, and that of the processes that we have waited for."""
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


async def timed(steps: dict[str, Step], runs: int, clock: Clock) -> dict[str, list[float]]:
    """Milliseconds for each run. The first of each step is the cold one."""
    times: dict[str, list[float]] = {name: [] for name in steps}
    for _ in range(runs + 1):
        for name, step in steps.items():
            start = clock()
            await step()
            times[name].append((clock() - start) * 1000)
    return times


def report(times: dict[str, list[float]]) -> None:
    """The first row is the baseline."""
    baseline = statistics.median(next(iter(times.values()))[1:])
    for name, (first, *rest) in times.items():
        median = statistics.median(rest)
        print(
            f"  {name:24} median {median:6.1f} ms ({median - baseline:+6.1f})   "
            f"slowest {max(rest):6.1f}   first {first:6.1f}"
        )


async def commands(root: Path, runs: int, clock: Clock) -> None:
    async def bare() -> None:
        subprocess.run(COMMAND, cwd=root, capture_output=True, check=True)

    async def sandboxed(sandbox: Sandbox, reach: Reach) -> None:
        done = await sandbox.run(COMMAND, reach=reach)
        assert done.ok, done.output

    steps: dict[str, Step] = {"bare subprocess": bare}
    for name in BACKENDS:
        sandbox = Sandbox(root, CommandSettings(sandbox=name))
        if sandbox.name == name:
            steps[name] = partial(sandboxed, sandbox, Reach())
            steps[f"{name}, read-only"] = partial(sandboxed, sandbox, Reach(read_only=True))
    report(await timed(steps, runs, clock))


async def snapshots(root: Path, runs: int, clock: Clock) -> None:
    history = History(Workspace(root), root.with_name("state") / "snapshots")

    async def stat_each() -> None:
        for folder, _, names in os.walk(root):
            for name in names:
                os.lstat(f"{folder}/{name}")

    async def around_a_command() -> None:
        async with history.begin("bench").track(None):
            pass

    steps = {"stat each file": stat_each, "before and after a call": around_a_command}
    report(await timed(steps, runs, clock))


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=5_000)
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--cpu", action="store_true", help="count CPU time, on a busy machine")
    options = parser.parse_args()
    clock = cpu_time if options.cpu else time.perf_counter
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "workspace").resolve()
        print(f"{options.files:,} files, {lay_out(root, options.files) / 1e6:.0f} MB")
        print("A command that does nothing (the goal: at most 50 ms added)")
        await commands(root, options.runs, clock)
        print("Both snapshots of a call that changes nothing (the goal: at most 500 ms each)")
        await snapshots(root, max(options.runs // 4, 1), clock)


if __name__ == "__main__":
    asyncio.run(main())
