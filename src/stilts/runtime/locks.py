"""Locks between processes. The system releases one when its holder dies."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

POLL_SECONDS = 0.02


def try_lock(path: Path) -> BaseFileLock | None:
    """The lock, now held, or None if someone else has it, in this process or another."""
    lock = FileLock(path, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return lock


@asynccontextmanager
async def holding(path: Path, on_wait: Callable[[], None] = lambda: None) -> AsyncIterator[None]:
    """Waits for the lock without blocking the event loop, calling `on_wait` once if it must."""
    if not (lock := try_lock(path)):
        on_wait()
    while not lock:
        await asyncio.sleep(POLL_SECONDS)
        lock = try_lock(path)
    try:
        yield
    finally:
        lock.release()
