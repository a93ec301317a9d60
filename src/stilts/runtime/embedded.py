"""The embedded llama.cpp server: one per Stilts home, shared by every command."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from filelock import BaseFileLock

from stilts.core.errors import ModelError
from stilts.core.events import Emit, Notice, Progress
from stilts.core.model import Endpoint, Lease
from stilts.runtime import process
from stilts.runtime.desk import Desk, Launch, Record
from stilts.runtime.header import read_header
from stilts.runtime.locks import POLL_SECONDS, holding, try_lock
from stilts.runtime.settings import RuntimeSettings


@dataclass(frozen=True)
class ServerStatus:
    model: str
    path: Path
    pid: int
    loading: bool
    context_window: int
    requests: int
    idle_seconds: float
    log: Path


@dataclass(frozen=True)
class _Wanted:
    model: str
    path: Path
    context_window: int
    emit: Emit


class EmbeddedServer:
    def __init__(self, home: Path, settings: RuntimeSettings) -> None:
        self._desk = Desk(home.absolute() / "runtime")
        self._settings = settings

    def lease(self, model: str, path: Path, context_window: int, emit: Emit) -> Lease:
        """Serves the GGUF file at `path`, with this window or the model's maximum if lower."""
        return partial(self._leased, _Wanted(model, path.absolute(), context_window, emit))

    def serves(self, model: str, context_window: int) -> bool:
        """Whether a request for this model would find its server ready, and start none."""
        record = self._running()
        if not (record and record.url and record.model == model):
            return False
        wanted = _Wanted(model, Path(record.launch.path), context_window, lambda event: None)
        return record.launch == self._launch(wanted, record.trained_window)

    async def status(self) -> ServerStatus | None:
        if not self._desk.read():
            return None
        async with holding(self._desk.gate):
            if not (record := self._running()):
                return None
            return ServerStatus(
                model=record.model,
                path=Path(record.launch.path),
                pid=record.pid,
                loading=not record.url,
                context_window=record.launch.context_window,
                requests=self._desk.requests_in_flight(),
                idle_seconds=record.launch.idle_seconds,
                log=self._desk.log,
            )

    async def stop(self) -> bool:
        """Ends the server, requests in flight included, and says whether one was running."""
        if not self._desk.folder.exists():
            return False
        async with holding(self._desk.gate):
            return await process.end(self._desk)

    @asynccontextmanager
    async def _leased(self, wanted: _Wanted) -> AsyncIterator[Endpoint]:
        try:
            record, lease = await self._claim(wanted)
        except OSError as error:
            place = error.filename or self._desk.folder
            raise ModelError(f"Cannot serve {wanted.model}: {place}: {error.strerror}.") from error
        try:
            if not record.url:
                record = await self._loaded(record, wanted.emit)
            yield Endpoint(record.url, record.api_key, record.socket)
        finally:
            self._desk.return_lease(lease)
            if not record.url:
                self._abandon_load(record)

    async def _claim(self, wanted: _Wanted) -> tuple[Record, BaseFileLock]:
        """The gate is open between tries, since a request in flight may wait on another."""
        announced = False
        while True:
            self._desk.prepare()
            async with holding(self._desk.gate):
                record = self._running()
                if record and record.launch == self._launch(wanted, record.trained_window):
                    return record, self._desk.take_lease()
                if not record or not self._desk.requests_in_flight():
                    return await self._replace(wanted), self._desk.take_lease()
            if not announced:
                wanted.emit(Notice(content=f"Waiting for a request to {record.model} to finish."))
                announced = True
            await asyncio.sleep(POLL_SECONDS)

    async def _replace(self, wanted: _Wanted) -> Record:
        # Read first, so that a corrupt file does not cost the warm server.
        trained_window = read_header(wanted.path).context_window
        await process.end(self._desk)
        launch = self._launch(wanted, trained_window)
        return process.start(self._desk, wanted.model, trained_window, launch)

    async def _loaded(self, started: Record, emit: Emit) -> Record:
        emit(Progress(content=f"Loading {started.model}"))
        while (record := self._desk.read()) and record.id == started.id:
            if record.url:
                return record
            if not process.find(record):
                raise process.load_failure(self._desk, record)
            await asyncio.sleep(POLL_SECONDS)
        raise ModelError(f"The server ended while it was loading {started.model}. Try again.")

    def _abandon_load(self, started: Record) -> None:
        """Ends a server that is still loading once nobody waits for it."""
        if self._desk.read() == started and (gate := try_lock(self._desk.gate)):
            try:
                if self._desk.read() == started and not self._desk.requests_in_flight():
                    process.kill(self._desk)
            finally:
                gate.release()

    def _running(self) -> Record | None:
        record = self._desk.read()
        return record if record and process.find(record) else None

    def _launch(self, wanted: _Wanted, trained_window: int) -> Launch:
        return Launch(
            path=str(wanted.path),
            modified=wanted.path.stat().st_mtime_ns,
            context_window=min(wanted.context_window, trained_window or wanted.context_window),
            threads=self._settings.threads,
            batch_size=self._settings.batch_size,
            cache_ram_mib=self._settings.cache_ram_mib,
            idle_seconds=self._settings.idle_seconds,
            speculation=self._settings.speculation,
        )
