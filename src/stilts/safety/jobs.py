"""The tasks that a session runs in the background. None outlives it."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, field

from stilts.core.errors import StiltsError, ToolError
from stilts.core.events import BackgroundTasks, Emit, Notice
from stilts.safety.process import Output
from stilts.workspace.watch import Watch

MAX_RUNNING = 8
_MAX_ENDED = 20
_KEPT_CHARS = 200_000
_COMMAND_CHARS = 80


@dataclass
class Job:
    number: int
    command: str
    output: Output
    state: str = "running"
    started: float = field(default_factory=time.monotonic)
    task: asyncio.Task[None] = field(init=False)

    @property
    def title(self) -> str:
        command = " ".join(self.command.split())
        cut = "..." * (len(command) > _COMMAND_CHARS)
        return f"Task {self.number} ({command[:_COMMAND_CHARS]}{cut})"

    def __str__(self) -> str:
        return f"{self.title}: {self.state}"

    async def wait(self, seconds: float | None) -> bool:
        """Whether it has ended."""
        ended, _ = await asyncio.wait([self.task], timeout=seconds)
        return bool(ended)

    async def stop(self) -> None:
        if not self.task.cancelling():
            self.task.cancel()
        await self.wait(None)

    @asynccontextmanager
    async def stopped_if_cancelled(self) -> AsyncIterator[None]:
        try:
            yield
        except asyncio.CancelledError:
            await self.stop()
            raise


class Jobs:
    def __init__(self) -> None:
        self.watch: Callable[[], Watch] | None = None
        """Where there are snapshots, what keeps the files that a task may change."""
        self._jobs: dict[int, Job] = {}

    def __str__(self) -> str:
        return "\n".join(map(str, self._jobs.values())) or "There are no background tasks."

    def __iter__(self) -> Iterator[Job]:
        return iter(self._jobs.values())

    async def start(
        self, command: str, work: Callable[[Job], Awaitable[str]], emit: Emit, *, writes: bool
    ) -> Job:
        """Returns once `work` has begun, which says how it ended."""
        ended = [job for job in self._jobs.values() if job.task.done()]
        if len(self._jobs) - len(ended) >= MAX_RUNNING:
            raise ToolError(f"{MAX_RUNNING} tasks are running. End one with stop_task.\n{self}")
        for old in ended[:-_MAX_ENDED]:
            del self._jobs[old.number]
        job = Job(max(self._jobs, default=0) + 1, command, Output(_KEPT_CHARS))

        begun = asyncio.Event()

        async def run() -> None:
            try:
                async with self._watching(job, emit) if writes else nullcontext():
                    begun.set()
                    job.state = await work(job)
            except StiltsError as error:
                job.state = f"failed. {error}"

        def announce(task: asyncio.Task[None]) -> None:
            if task.cancelled():
                job.state = "stopped"
            emit(BackgroundTasks(content=str(self)))

        self._jobs[job.number] = job
        job.task = asyncio.create_task(run())
        job.task.add_done_callback(announce)
        job.task.add_done_callback(lambda _: begun.set())
        announce(job.task)
        async with job.stopped_if_cancelled():
            await begun.wait()
        return job

    def find(self, number: int) -> Job:
        if number not in self._jobs:
            raise ToolError(f"There is no task {number}.\n{self}")
        return self._jobs[number]

    async def aclose(self) -> None:
        await asyncio.gather(*(job.stop() for job in self._jobs.values()))

    @asynccontextmanager
    async def _watching(self, job: Job, emit: Emit) -> AsyncIterator[None]:
        watch = await asyncio.to_thread(self.watch) if self.watch else None
        try:
            yield
        finally:
            if watch and (lost := await asyncio.to_thread(watch.close)):
                emit(Notice(content=f"{job.title} has ended. {lost}"))
