"""The user's llama-server, as a child of this process that never outlives it."""

import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from stilts.runtime.desk import LOAD_LIMIT_SECONDS, Desk, Record
from stilts.runtime.locks import POLL_SECONDS
from stilts.runtime.programs import dying_with_parent, environment


class ProgramEngine:
    def __init__(self, desk: Desk, record: Record) -> None:
        self._socket = record.socket
        self._key_file = desk.key_file(record.id)
        self._key_file.write_text(record.api_key)
        self._child = subprocess.Popen(
            record.command,
            env=environment(),
            stdin=subprocess.DEVNULL,
            stdout=sys.stdout,
            stderr=sys.stderr,
            preexec_fn=dying_with_parent(),
        )
        self.pid = self._child.pid
        # Linux shows a new process's command line a moment after Popen returns.
        with suppress(psutil.Error):
            while self.is_alive() and not psutil.Process(self.pid).cmdline():
                time.sleep(0.001)

    def load(self, wanted: Callable[[], bool]) -> str:
        deadline = time.monotonic() + LOAD_LIMIT_SECONDS
        while self.is_alive() and wanted() and time.monotonic() < deadline:
            with suppress(OSError, psutil.Error):
                if url := self._healthy_url():
                    self._key_file.unlink()
                    return url
            time.sleep(POLL_SECONDS)
        return ""

    def is_alive(self) -> bool:
        return self._child.poll() is None

    def stop(self) -> None:
        with suppress(psutil.Error):  # It may be a script that starts the real one.
            for inner in psutil.Process().children(recursive=True):
                inner.kill()
        self._child.kill()
        self._child.wait()
        self._key_file.unlink(missing_ok=True)

    def _healthy_url(self) -> str:
        if sys.platform != "win32" and self._socket:
            return "http://localhost" if _is_healthy(socket.AF_UNIX, self._socket) else ""
        # The server picks its own port, so that nobody else can have taken it first.
        for each in psutil.Process().children(recursive=True):
            for held in each.net_connections("tcp4"):
                address = ("127.0.0.1", held.laddr[1]) if held.laddr else None
                if address and held.status == "LISTEN" and _is_healthy(socket.AF_INET, address):
                    return "http://{}:{}".format(*address)
        return ""


def _is_healthy(family: socket.AddressFamily, address: str | tuple[str, int]) -> bool:
    """It listens at once, and answers 503 until the model is loaded."""
    with socket.socket(family) as peer:
        peer.settimeout(5)
        peer.connect(address)
        peer.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
        with peer.makefile("rb") as reply:
            return reply.readline().split()[1:2] == [b"200"]
