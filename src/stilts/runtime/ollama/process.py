"""Starts `ollama serve`, and recognises a server that Stilts started."""

import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from stilts.runtime.ollama.address import Address

_MARK = "STILTS_OLLAMA_STARTED_FOR"
_STOP_SECONDS = 10
_MAC_APP = "/Applications/Ollama.app/Contents/Resources"

if sys.platform == "win32":
    _DETACHED = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
else:
    _DETACHED = 0


def find_program(name: str) -> str | None:
    """On PATH, or in the macOS app. Never in the working folder, which Windows would search."""
    if Path(name).name != name:
        with suppress(RuntimeError):  # The home of an unknown user.
            return shutil.which(str(Path(name).expanduser().absolute()))
        return None
    folders = [Path(folder) for folder in (*os.get_exec_path(), _MAC_APP)]
    files = (folder / (name + suffix) for folder in folders for suffix in ("", ".exe"))
    return next(
        (str(file) for file in files if file.is_absolute() and shutil.which(str(file))), None
    )


class ServerProcess:
    """The files of the server at one port: its log, its pid and the lock for starting it."""

    def __init__(self, folder: Path, port: int) -> None:
        self.log = folder / f"{port}.log"
        self.lock = folder / f"{port}.lock"
        self._pid = folder / f"{port}.pid"

    def start(self, program: str, address: Address) -> None:
        environment = {k: v for k, v in os.environ.items() if not k.startswith("STILTS_")}
        environment |= {"OLLAMA_HOST": address.url, _MARK: str(self._pid)}
        # At start-up Ollama deletes unfinished downloads, which may be another server's.
        environment.setdefault("OLLAMA_NOPRUNE", "1")
        with self.log.open("wb") as log:
            child = subprocess.Popen(
                [program, "serve"],
                cwd=self.log.anchor,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                creationflags=_DETACHED,
            )
        threading.Thread(target=child.wait, name="reap Ollama", daemon=True).start()
        self._pid.write_text(str(child.pid))
        # Linux shows a new process's environment a moment after Popen returns.
        while child.returncode is None and not self.find():
            time.sleep(0.001)

    def find(self) -> psutil.Process | None:
        """The recorded server, unless it has died, or its pid has gone to another process."""
        with suppress(OSError, ValueError, psutil.Error):
            process = psutil.Process(int(self._pid.read_text()))
            if process.environ().get(_MARK) == str(self._pid):
                return process
        return None

    def stop(self) -> bool:
        """Ends the recorded server and its runners, and says whether it was running."""
        if server := self.find():
            with suppress(psutil.Error):
                family = [server, *server.children(recursive=True)]
                server.terminate()
                psutil.wait_procs([server], timeout=_STOP_SECONDS)
                # On Windows the server gets no chance to end its runners.
                for process in family:
                    with suppress(psutil.Error):
                        process.kill()
        self._pid.unlink(missing_ok=True)
        return server is not None

    def last_words(self) -> str:
        lines = self.log.read_text(encoding="utf-8", errors="replace").strip().splitlines()
        line = "".join(filter(str.isprintable, lines[-1])) if lines else "it said nothing"
        return line.removeprefix("Error: ")[:200].rstrip(".")
