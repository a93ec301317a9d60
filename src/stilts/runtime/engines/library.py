"""llama.cpp's server as a library, inside this process."""

import faulthandler
import os
from collections.abc import Callable
from enum import Enum
from functools import reduce
from typing import Any

import xllamacpp

from stilts.runtime.desk import LOAD_LIMIT_SECONDS, Desk, Record
from stilts.runtime.tuning import CHECKPOINTS, as_parameters


class LibraryEngine:
    def __init__(self, desk: Desk, record: Record) -> None:
        self._desk = desk
        self._record = record

    def load(self, wanted: Callable[[], bool]) -> str:
        # Loading holds the interpreter lock, so only faulthandler's own thread can end a hung load.
        faulthandler.dump_traceback_later(LOAD_LIMIT_SECONDS, exit=True)
        self._server = xllamacpp.Server(self._parameters())
        faulthandler.cancel_dump_traceback_later()
        return "http://localhost" if self._record.socket else str(self._server.listening_address)

    def is_alive(self) -> bool:
        return True

    def stop(self) -> None:
        """It ends with the process. Its destructor would wait for open connections."""

    def _parameters(self) -> "xllamacpp.CommonParams":
        record, launch = self._record, self._record.launch
        params = xllamacpp.CommonParams()
        params.model.path = launch.path
        params.mmproj.path = launch.projector
        params.hostnames = [record.socket or "127.0.0.1"]
        params.api_keys = [record.api_key]
        params.ui = False

        # The slots share one cache, so any may fill the window. With cache_idle_slots, every
        # request would empty the other slots.
        params.n_ctx = launch.context_window
        params.kv_unified = True
        params.cache_idle_slots = False
        params.slot_save_path = f"{self._desk.slots}{os.sep}"
        params.n_ctx_checkpoints = CHECKPOINTS

        gpu = any("GPU" in device["type"].name for device in xllamacpp.get_device_info())
        for name, value in as_parameters(launch.tuning, gpu=gpu).items():
            assign(params, name, value)
        return params


def assign(params: "xllamacpp.CommonParams", dotted: str, value: Any) -> None:
    *path, name = dotted.split(".")
    owner = reduce(getattr, path, params)
    if isinstance(old := getattr(owner, name), Enum):
        value = type(old)[value]
    elif dotted == "speculative.types":
        value = [xllamacpp.common_speculative_type[kind] for kind in value]
    setattr(owner, name, value)
