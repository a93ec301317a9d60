"""Slow reading in a thread that stops when its caller is cancelled."""

import asyncio
import threading
from collections.abc import Callable
from typing import TypeVar

from stilts.core.events import Emit, Progress
from stilts.knowledge.documents.document import Report

T = TypeVar("T")


async def in_thread(emit: Emit, job: Callable[[Report], T]) -> T:
    """The job ends at its next report, or else Ctrl-C would wait for a whole scan to be read."""
    loop, abandoned = asyncio.get_running_loop(), threading.Event()

    def report(progress: Progress) -> None:
        if abandoned.is_set():
            raise asyncio.CancelledError
        loop.call_soon_threadsafe(emit, progress)

    try:
        return await asyncio.to_thread(job, report)
    finally:
        abandoned.set()
