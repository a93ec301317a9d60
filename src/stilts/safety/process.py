"""Running a process to its end, within limits of time and output."""

import asyncio
import codecs
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, cast

from stilts.core.messages import Frozen

SUPERVISOR = Path(__file__).with_name("supervisor.py")
_GRACE_SECONDS = 2
_TIMED_OUT = 124
_LEFT_OUT = "\n[... {:,} characters left out ...]\n"


class Completed(Frozen):
    exit_code: int
    """As a shell gives it: 128 + N after signal N, and 124 after a timeout."""
    output: str
    """Standard output and error together. If it was long, its start and its end."""
    timed_out: bool = False

    @property
    def ok(self) -> bool:
        return self.exit_code == 0


@dataclass(frozen=True)
class Launch:
    argv: Sequence[str]
    ruleset: int | None = None
    """The descriptor of a Landlock ruleset to run under."""
    calls: bytes = b""
    """The seccomp program that goes with it."""


def succeeds(argv: Sequence[str]) -> bool:
    try:
        subprocess.run(argv, input=b"", capture_output=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return False
    return True


async def run_process(
    launch: Launch,
    output: "Output",
    *,
    cwd: Path,
    env: Mapping[str, str],
    stdin: str,
    timeout: float | None,
) -> Completed:
    """When this returns or is cancelled, the process and all that it started are gone."""
    loop = asyncio.get_running_loop()
    abandoned = loop.create_future()

    async def run() -> Completed:
        with _supervised(launch, env) as (argv, options, lifeline):
            # Not an empty pipe, which rg would search in place of the folder.
            options["stdin"] = subprocess.PIPE if stdin else subprocess.DEVNULL
            transport, _ = await loop.subprocess_exec(
                lambda: output, *argv, cwd=cwd, env=env, stderr=subprocess.STDOUT, **options
            )
            with closing(transport):
                try:
                    if stdin:
                        pipe = cast(asyncio.WriteTransport, transport.get_pipe_transport(0))
                        pipe.write(stdin.encode(errors="replace"))
                        pipe.close()
                    ends = [output.exited, abandoned]
                    await asyncio.wait(ends, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
                    in_time = output.exited.done()
                finally:
                    lifeline.close()
                    if sys.platform == "win32" and not output.exited.done():
                        _kill_tree(transport.get_pid())
                    await asyncio.wait([output.exited, output.drained], timeout=_GRACE_SECONDS)
        code = cast(int, transport.get_returncode()) if in_time else _TIMED_OUT
        return Completed(exit_code=code, output=output.text(), timed_out=not in_time)

    # Cancelled while it starts or cleans up, asyncio would kill the supervisor and leave the rest.
    running = asyncio.create_task(run())
    try:
        return await asyncio.shield(running)
    finally:
        abandoned.set_result(None)
        while not running.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([running])


@contextmanager
def _supervised(
    launch: Launch, env: Mapping[str, str]
) -> Iterator[tuple[list[str], dict[str, Any], BinaryIO]]:
    """The command line, its spawning options, and the pipe whose closing ends it."""
    watched, held = os.pipe()
    with os.fdopen(watched, "rb"), os.fdopen(held, "wb") as lifeline:
        if sys.platform == "win32":
            # Windows would search our PATH rather than the command's, and miss npm.cmd.
            program = shutil.which(launch.argv[0], path=env["PATH"]) or launch.argv[0]
            options = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
            yield [program, *launch.argv[1:]], options, lifeline
        else:
            ruleset = -1 if launch.ruleset is None else launch.ruleset
            supervisor = [sys.executable, "-I", "-S", str(SUPERVISOR), str(watched), str(ruleset)]
            passed = [fd for fd in (watched, ruleset) if fd >= 0]
            options = {"pass_fds": passed, "start_new_session": True}
            yield [*supervisor, launch.calls.hex(), *launch.argv], options, lifeline


def _kill_tree(pid: int) -> None:
    import psutil

    with suppress(psutil.Error):
        leader = psutil.Process(pid)
        for process in [leader, *leader.children(recursive=True)]:
            with suppress(psutil.Error):
                process.kill()


class Output(asyncio.SubprocessProtocol):
    """Keeps the start and the end of what a process prints, in bounded memory."""

    def __init__(self, max_chars: int) -> None:
        self.exited: asyncio.Future[None] = asyncio.Future()
        self.drained: asyncio.Future[None] = asyncio.Future()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._max_chars = max_chars
        self._head = self._tail = ""
        self._length = self._taken = 0

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.add(self._decoder.decode(data))

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self.add(self._decoder.decode(b"", final=True))
            self.drained.set_result(None)

    def process_exited(self) -> None:
        self.exited.set_result(None)

    def add(self, text: str) -> None:
        self._length += len(text)
        self._head += text[: self._max_chars - len(self._head)]
        self._tail = (self._tail + text)[-self._max_chars :]

    def text(self) -> str:
        return _ends(self._head, self._tail, self._length, self._max_chars)

    def take(self) -> str:
        """What it has printed since this was last called."""
        taken, self._taken = self._taken, self._length
        if not taken:
            return self.text()
        missed = self._length - taken - len(self._tail)
        return _LEFT_OUT.format(missed) + self._tail if missed > 0 else self._tail[-missed:]


def shortened(output: str, max_chars: int) -> str:
    return _ends(output, output, len(output), max_chars)


def _ends(start: str, end: str, length: int, max_chars: int) -> str:
    if length <= max_chars:
        return start
    room = max(max_chars - len(_LEFT_OUT.format(length)), 0)
    head = room // 3  # Verdicts and tracebacks come last, so the end gets the larger share.
    return start[:head] + _LEFT_OUT.format(length - room) + end[len(end) - (room - head) :]
