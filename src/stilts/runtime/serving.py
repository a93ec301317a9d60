"""The embedded server's own process: `python -m stilts.runtime.serving FOLDER ID`."""

import faulthandler
import os
import sys
import time
from dataclasses import replace
from pathlib import Path

import xllamacpp
from filelock import FileLock

from stilts.runtime.desk import Desk, Record
from stilts.runtime.locks import try_lock
from stilts.runtime.machine import this_machine

_LOAD_LIMIT_SECONDS = 900
_WATCH_SECONDS = 0.2


def serve(desk: Desk, server_id: str) -> None:
    # The command that started this process writes the record before it opens the gate.
    with FileLock(desk.gate):
        record = _own_record(desk, server_id)
    if not record:
        return
    os.umask(0o077)  # A saved slot holds the conversation.
    # Loading holds the interpreter lock, so only faulthandler's own thread can end a hung load.
    faulthandler.dump_traceback_later(_LOAD_LIMIT_SECONDS, exit=True)
    server = xllamacpp.Server(_parameters(record, desk.slots))
    faulthandler.cancel_dump_traceback_later()
    try:
        _publish(desk, record, "http://localhost" if record.socket else server.listening_address)
        _wait_until_unwanted(desk, record)
    finally:
        # The server's destructor would wait for open connections.
        os._exit(0)


def _own_record(desk: Desk, server_id: str) -> Record | None:
    record = desk.read()
    return record if record and record.id == server_id else None


def _publish(desk: Desk, record: Record, url: str) -> None:
    # Checked before the gate too, since locking would bring a deleted home back.
    if _own_record(desk, record.id):
        with FileLock(desk.gate):
            if _own_record(desk, record.id):
                desk.write(replace(record, url=url))


def _wait_until_unwanted(desk: Desk, record: Record) -> None:
    seen, deadline = 0, 0.0
    while _own_record(desk, record.id):
        if (last_use := desk.last_use()) != seen:
            seen, deadline = last_use, time.monotonic() + record.launch.idle_seconds
        elif time.monotonic() > deadline and (gate := try_lock(desk.gate)):
            if not desk.requests_in_flight() and desk.last_use() == seen:
                desk.clear()
            gate.release()
        time.sleep(_WATCH_SECONDS)


def _parameters(record: Record, slots: Path) -> "xllamacpp.CommonParams":
    launch = record.launch
    params = xllamacpp.CommonParams()
    params.model.path = launch.path
    params.hostnames = [record.socket or "127.0.0.1"]
    params.api_keys = [record.api_key]
    params.ui = False

    # Two slots share one cache, so either may fill the window. With cache_idle_slots, every
    # request would empty the other slot.
    params.n_ctx = launch.context_window
    params.n_parallel = 2
    params.kv_unified = True
    params.cache_idle_slots = False
    params.cache_ram_mib = launch.cache_ram_mib
    params.slot_save_path = f"{slots}{os.sep}"
    # On a hybrid model the server checkpoints before the latest user message, and twice near the
    # prompt's end. Each checkpoint is a copy of the whole recurrent state.
    params.n_ctx_checkpoints = 8

    if launch.speculation:
        kinds = xllamacpp.common_speculative_type
        params.speculative.types = [kinds.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE]
        params.speculative.ngram_simple.size_n = 3
        params.speculative.ngram_simple.size_m = 16

    # The server reports progress and notices a closed connection only between batches.
    gpu = any("GPU" in device["type"].name for device in xllamacpp.get_device_info())
    params.n_batch = params.n_ubatch = launch.batch_size or (512 if gpu else 128)
    threads = launch.threads or this_machine().cores
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
    return params


if __name__ == "__main__":
    serve(Desk(Path(sys.argv[1])), sys.argv[2])
