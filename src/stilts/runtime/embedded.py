"""The llama.cpp server, embedded or the user's own: one per home, shared by every command."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from filelock import BaseFileLock

from stilts.core.errors import ModelError, StiltsError
from stilts.core.events import Emit, Notice, Progress
from stilts.core.model import Endpoint, Lease
from stilts.runtime import process
from stilts.runtime.desk import Desk, Launch, Record
from stilts.runtime.launching import launch_for, server_command
from stilts.runtime.locks import POLL_SECONDS, holding
from stilts.runtime.log import cache_warnings, failure_in, read_log
from stilts.runtime.settings import RuntimeSettings
from stilts.runtime.status import ServerStatus

_ABANDON_SECONDS = 2


@dataclass(frozen=True)
class _Wanted:
    model: str
    path: Path
    context_window: int
    emit: Emit
    projector: Path | None = None


class EmbeddedServer:
    def __init__(self, home: Path, settings: RuntimeSettings) -> None:
        self._desk = Desk(home.absolute() / "runtime")
        self._settings = settings

    def lease(
        self, model: str, path: Path, context_window: int, emit: Emit, projector: Path | None = None
    ) -> Lease:
        """Serves the GGUF file at `path`, with this window or the model's maximum if lower."""
        wanted = _Wanted(model, path.absolute(), context_window, emit, projector)
        return partial(self._leased, wanted)

    def serves(self, model: str, context_window: int) -> bool:
        """Whether a request for this model would find its server ready, and start none."""
        record = self._running()
        if not (record and record.url and record.model == model):
            return False
        wanted = _Wanted(model, Path(record.launch.path), context_window, lambda event: None)
        try:
            return self._suffices(record, wanted)
        except (StiltsError, OSError):
            return False

    def held(self) -> process.Held:
        """The memory that replacing the running server would free."""
        record = self._desk.read()
        return process.held_memory(record) if record else process.Held()

    async def status(self) -> ServerStatus | None:
        if not self._desk.read():
            return None
        async with holding(self._desk.gate):
            if not (record := self._running()):
                return None
            return ServerStatus(
                model=record.model,
                path=Path(record.launch.path),
                pid=record.worker or record.pid,
                loading=not record.url,
                context_window=record.launch.context_window,
                requests=self._desk.requests_in_flight(),
                idle_seconds=record.launch.idle_seconds,
                log=self._desk.log,
                program=record.launch.program or "embedded",
                slots=record.launch.tuning["slots"],
                memory=sum(process.held_memory(record)),
                warnings=cache_warnings(read_log(self._desk.log)),
            )

    async def stop(self) -> bool:
        """Ends the server, requests in flight included, and says whether one was running."""
        if not self._desk.folder.exists():
            return False
        async with holding(self._desk.gate):
            return await process.end(self._desk)

    async def retire(self) -> None:
        """Ends the server once no request is in flight."""
        while self._desk.read():
            async with holding(self._desk.gate):
                if not self._desk.requests_in_flight():
                    await process.end(self._desk)
                    return
            await asyncio.sleep(POLL_SECONDS)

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
                await self._abandon_load(record)

    async def _claim(self, wanted: _Wanted) -> tuple[Record, BaseFileLock]:
        """The gate is open between tries, since a request in flight may wait on another."""
        announced = False
        while True:
            self._desk.prepare()
            async with holding(self._desk.gate):
                record = self._running()
                if record and self._suffices(record, wanted):
                    return record, self._desk.take_lease()
                if not record or not self._desk.requests_in_flight():
                    return await self._replace(wanted), self._desk.take_lease()
            if not announced:
                wanted.emit(Notice(content=f"Waiting for a request to {record.model} to finish."))
                announced = True
            await asyncio.sleep(POLL_SECONDS)

    async def _replace(self, wanted: _Wanted) -> Record:
        from stilts.runtime.planning.anatomy import read_anatomy
        from stilts.runtime.planning.estimate import estimate
        from stilts.runtime.planning.guard import refusal_for_model

        # Whatever can be refused is refused first, so that it does not cost the warm server.
        model, settings = read_anatomy(wanted.path, wanted.projector), self._settings
        launch = self._launch(wanted, model.trained_window)
        command = await asyncio.to_thread(server_command, launch, self._desk)
        window = launch.context_window
        if why := refusal_for_model(model, window, settings, reclaimable=sum(self.held())):
            raise ModelError(f"Cannot load {wanted.model}. {why}")
        await process.end(self._desk)
        need = 0 if settings.rpc else estimate(model, window, settings).total
        return process.start(self._desk, wanted.model, model.trained_window, launch, command, need)

    async def _loaded(self, started: Record, emit: Emit) -> Record:
        if workers := ", ".join(self._settings.rpc):
            emit(
                Notice(content=f"The model, and all that it reads, goes unencrypted to {workers}.")
            )
        emit(Progress(content=f"Loading {started.model}"))
        while (record := self._desk.read()) and record.id == started.id:
            if record.url:
                for warning in cache_warnings(read_log(self._desk.log)):
                    emit(Notice(content=warning))
                return record
            # Only the watcher is asked: a script has no command line while it becomes the server.
            if not process.find(replace(record, worker=0)):
                log = self._desk.log
                reason = failure_in(read_log(log))
                raise ModelError(f"Cannot load {record.model}: {reason}. The log is {log}.")
            await asyncio.sleep(POLL_SECONDS)
        raise ModelError(f"The server ended while it was loading {started.model}. Try again.")

    async def _abandon_load(self, started: Record) -> None:
        """Ends a server that is still loading once nobody waits for it."""

        def is_loading() -> bool:
            record = self._desk.read()
            return bool(record and record.id == started.id and not record.url)

        if not is_loading():
            return
        # The server itself holds the gate for a moment as it starts.
        with suppress(TimeoutError):
            async with asyncio.timeout(_ABANDON_SECONDS), holding(self._desk.gate):
                if is_loading() and not self._desk.requests_in_flight():
                    process.kill(self._desk)

    def _running(self) -> Record | None:
        record = self._desk.read()
        return record if record and process.find(record) else None

    def _suffices(self, record: Record, wanted: _Wanted) -> bool:
        return record.launch.suffices_for(self._launch(wanted, record.trained_window))

    def _launch(self, wanted: _Wanted, trained_window: int) -> Launch:
        window = min(wanted.context_window, trained_window or wanted.context_window)
        return launch_for(wanted.path, window, self._settings, wanted.projector)
