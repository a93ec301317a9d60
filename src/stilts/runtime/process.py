"""Starts, recognises and ends the managed server's process."""

import asyncio
import os
import secrets
import sys
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

from stilts.runtime.desk import Desk, Launch, Record
from stilts.runtime.detached import start_detached
from stilts.runtime.locks import POLL_SECONDS

# macOS has room for 104 bytes, Linux for 108.
_MAX_SOCKET_PATH = 103


class Held(NamedTuple):
    """In bytes."""

    host: int = 0
    gpu: int = 0


def start(
    desk: Desk, model: str, trained_window: int, launch: Launch, command: list[str], estimate: int
) -> Record:
    """`command` is empty for the embedded server."""
    server_id = secrets.token_hex(6)
    socket = desk.folder / f"{server_id}.sock"
    use_socket = sys.platform != "win32" and len(os.fsencode(socket)) <= _MAX_SOCKET_PATH
    address = ["--host", str(socket)] if use_socket else ["--host", "127.0.0.1", "--port", "0"]
    # -P keeps the workspace's files off the import path.
    serving = [sys.executable, "-P", "-m", "stilts.runtime.serving", str(desk.folder), server_id]
    child = start_detached(serving, desk.log)
    record = Record(
        id=server_id,
        pid=child.pid,
        model=model,
        trained_window=trained_window,
        launch=launch,
        api_key=secrets.token_urlsafe(32),
        socket=str(socket) if use_socket else "",
        command=command and [*command, *address, "--api-key-file", str(desk.key_file(server_id))],
        estimate=estimate,
    )
    desk.write(record)
    # Linux shows a new process's command line a moment after Popen returns.
    while child.returncode is None and not find(record):
        time.sleep(0.001)
    return record


def find(record: Record) -> psutil.Process | None:
    """The process that holds the model, unless some part of the server has died."""
    alive = _processes(record)
    return alive[-1] if len(alive) == 1 + bool(record.worker) else None


def held_memory(record: Record) -> Held:
    """What ending this server would free. Its mapped file is counted as free already."""
    with suppress(psutil.Error):
        if process := find(record):
            memory = process.memory_info()
            mapped = 0 if record.launch.tuning["mlock"] else getattr(memory, "shared", 0)
            # What it was expected to take, and does not hold itself, is on a GPU.
            elsewhere = max(0, record.estimate - memory.rss) if record.url else 0
            return Held(memory.rss - mapped, elsewhere)
    return Held()


def kill(desk: Desk) -> list[psutil.Process]:
    """Kills the recorded server, which has nothing to save, and returns what was running."""
    record = desk.read()
    processes = _processes(record) if record else []
    desk.clear()
    with suppress(psutil.Error):  # The user's program may be a script that starts the real one.
        processes += processes[-1].children(recursive=True) if processes else []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    return processes


async def end(desk: Desk) -> bool:
    """Like `kill`, but waits until the server's memory is free."""
    processes = kill(desk)
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                await asyncio.sleep(POLL_SECONDS)
    return bool(processes)


def _processes(record: Record) -> list[psutil.Process]:
    """Those of the recorded ones that live, and whose pid has not gone to a stranger."""
    alive = []
    for pid in filter(None, (record.pid, record.worker)):
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if any(record.id in word for word in process.cmdline()):
                alive.append(process)
    return alive
