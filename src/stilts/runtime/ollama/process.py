"""Starts `ollama serve`, and recognises a server that Stilts started."""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from stilts.runtime.detached import start_detached
from stilts.runtime.ollama.address import Address

_MARK = "STILTS_OLLAMA_STARTED_FOR"
_STOP_SECONDS = 10
_MAC_APP = "/Applications/Ollama.app/Contents/Resources"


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
        self._child: subprocess.Popen[bytes] | None = None

    def start(self, program: str, address: Address) -> None:
        environment = {k: v for k, v in os.environ.items() if not k.startswith("STILTS_")}
        environment |= {"OLLAMA_HOST": address.url, _MARK: str(self._pid)}
        # At start-up Ollama deletes unfinished downloads, which may be another server's.
        environment.setdefault("OLLAMA_NOPRUNE", "1")
        self._child = start_detached([program, "serve"], self.log, environment)
        self._pid.write_text(str(self._child.pid))

    def find(self) -> psutil.Process | None:
        """The recorded server, unless it has died, or its pid has gone to another process."""
        with suppress(OSError, ValueError, psutil.Error):
            # A wrapper may hide or drop the mark, but a child of this process needs none.
            if self._child and self._child.returncode is None:
                return psutil.Process(self._child.pid)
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
