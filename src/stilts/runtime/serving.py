"""The managed server's own process: `python -m stilts.runtime.serving FOLDER ID`."""

import os
import signal
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from filelock import FileLock

from stilts.runtime.desk import Desk, Record
from stilts.runtime.locks import try_lock

if TYPE_CHECKING:
    from stilts.runtime.engines.program import ProgramEngine

_WATCH_SECONDS = 0.2


class Engine(Protocol):
    def load(self, wanted: Callable[[], bool]) -> str:
        """The server's URL once it is ready, or nothing if it never will be."""

    def is_alive(self) -> bool: ...

    def stop(self) -> None: ...


def serve(desk: Desk, server_id: str) -> None:
    os.umask(0o077)  # A saved slot holds the conversation.
    # The command that started this process writes the record before it opens the gate.
    with FileLock(desk.gate):
        if not (record := _own_record(desk, server_id)):
            return
        # Behind the gate, so that whoever ends this process knows of its child.
        program = _start_program(desk, record) if record.command else None
        if program:
            desk.write(record := replace(record, worker=program.pid))
    engine = program or _library(desk, record)
    try:
        if url := engine.load(lambda: bool(_own_record(desk, server_id))):
            _publish(desk, record, url)
            _wait_until_unwanted(desk, record, engine)
    except FileNotFoundError:
        pass  # The home was deleted.
    finally:
        engine.stop()
    os._exit(0)


def _start_program(desk: Desk, record: Record) -> "ProgramEngine":
    from stilts.runtime.engines.program import ProgramEngine

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # So that the child is stopped too.
    return ProgramEngine(desk, record)


def _library(desk: Desk, record: Record) -> Engine:
    from stilts.runtime.engines.library import LibraryEngine

    return LibraryEngine(desk, record)


def _own_record(desk: Desk, server_id: str) -> Record | None:
    record = desk.read()
    return record if record and record.id == server_id else None


def _publish(desk: Desk, record: Record, url: str) -> None:
    # Checked before the gate too, since locking would bring a deleted home back.
    if _own_record(desk, record.id):
        with FileLock(desk.gate):
            if _own_record(desk, record.id):
                desk.write(replace(record, url=url))


def _wait_until_unwanted(desk: Desk, record: Record, engine: Engine) -> None:
    seen, deadline = 0, 0.0
    while engine.is_alive() and _own_record(desk, record.id):
        if (last_use := desk.last_use()) != seen:
            seen, deadline = last_use, time.monotonic() + record.launch.idle_seconds
        elif time.monotonic() > deadline and (gate := try_lock(desk.gate)):
            if not desk.requests_in_flight() and desk.last_use() == seen:
                desk.clear()
            gate.release()
        time.sleep(_WATCH_SECONDS)


if __name__ == "__main__":
    serve(Desk(Path(sys.argv[1])), sys.argv[2])
