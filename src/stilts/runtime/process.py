"""Starts, recognises and ends the embedded server's process."""

import asyncio
import os
import re
import secrets
import subprocess
import sys
import threading
import time
from contextlib import suppress

import psutil

from stilts.core.errors import ModelError
from stilts.runtime.desk import Desk, Launch, Record
from stilts.runtime.locks import POLL_SECONDS

# macOS has room for 104 bytes, Linux for 108.
_MAX_SOCKET_PATH = 103
_LOGGED_ERROR = re.compile(r"^[\d.]+ E (?:\w+: )?(?:error loading model: )?(.+)", re.MULTILINE)

if sys.platform == "win32":
    _DETACHED = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
else:
    _DETACHED = 0


def start(desk: Desk, model: str, trained_window: int, launch: Launch) -> Record:
    server_id = secrets.token_hex(6)
    socket = desk.folder / f"{server_id}.sock"
    use_socket = sys.platform != "win32" and len(os.fsencode(socket)) <= _MAX_SOCKET_PATH
    with desk.log.open("wb") as log:
        # -P and a neutral working folder keep the workspace's files off the import path.
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", "stilts.runtime.serving", desk.folder, server_id],
            cwd=desk.folder.anchor,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            creationflags=_DETACHED,
        )
    threading.Thread(target=child.wait, name="reap model server", daemon=True).start()
    record = Record(
        id=server_id,
        pid=child.pid,
        model=model,
        trained_window=trained_window,
        launch=launch,
        api_key=secrets.token_urlsafe(32),
        socket=str(socket) if use_socket else "",
    )
    desk.write(record)
    # Linux shows a new process's command line a moment after Popen returns.
    while child.returncode is None and not find(record):
        time.sleep(0.001)
    return record


def find(record: Record) -> psutil.Process | None:
    """The recorded server, unless it has died, or its pid has gone to another process."""
    with suppress(psutil.Error):
        process = psutil.Process(record.pid)
        if process.cmdline()[-1:] == [record.id]:
            return process
    return None


def kill(desk: Desk) -> psutil.Process | None:
    """Kills the recorded server, which has nothing to save, and returns it if it was running."""
    record = desk.read()
    process = find(record) if record else None
    desk.clear()
    if process:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    return process


async def end(desk: Desk) -> bool:
    """Like `kill`, but waits until the server's memory is free."""
    process = kill(desk)
    with suppress(psutil.NoSuchProcess):
        while process and process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            await asyncio.sleep(POLL_SECONDS)
    return process is not None


def load_failure(desk: Desk, record: Record) -> ModelError:
    logged = _LOGGED_ERROR.search(desk.log.read_text(encoding="utf-8", errors="replace"))
    reason = logged[1].strip() if logged else "the server ended, perhaps for lack of memory"
    return ModelError(f"Cannot load {record.model}: {reason}. The log is {desk.log}.")
