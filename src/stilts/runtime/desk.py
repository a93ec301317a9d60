"""The private folder through which commands and the managed server find each other.

`server.json` describes the one server. Each request in flight holds a lock in `leases/`.
Starting or ending a server, and taking a lease, happen only while holding `gate.lock`.
"""

import json
import secrets
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from filelock import BaseFileLock

from stilts.runtime.locks import try_lock

LOAD_LIMIT_SECONDS = 900


@dataclass(frozen=True)
class Launch:
    """What a server was started with. A request that needs anything else needs another server."""

    path: str
    modified: int
    context_window: int
    idle_seconds: float
    tuning: dict[str, Any]
    program: str = ""
    """The user's llama-server. Empty for the embedded one."""
    built: int = 0
    projector: str = ""

    def suffices_for(self, wanted: "Launch") -> bool:
        """A server that can see also answers plain text."""
        return wanted in (self, replace(self, projector=""))


@dataclass(frozen=True)
class Record:
    id: str
    """Also on the server's command line, which tells it from a stranger with the same pid."""
    pid: int
    model: str
    trained_window: int
    launch: Launch
    api_key: str
    socket: str
    """Empty when the server listens on a loopback port."""
    url: str = ""
    """Empty while the model is loading."""
    command: list[str] = field(default_factory=list)
    """Starts the user's llama-server."""
    worker: int = 0
    """The pid of that program, whose command line has the id too."""
    estimate: int = 0
    """The bytes that it was expected to take on this machine."""


class Desk:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.gate = folder / "gate.lock"
        self.log = folder / "server.log"
        self.slots = folder / "slots"
        self._record = folder / "server.json"
        self._leases = folder / "leases"

    def prepare(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder.chmod(0o700)
        self._leases.mkdir(exist_ok=True)
        self.slots.mkdir(mode=0o700, exist_ok=True)

    def key_file(self, server_id: str) -> Path:
        """Hands the key to a llama-server, whose command line anyone may read."""
        return self.folder / f"{server_id}.key"

    def read(self) -> Record | None:
        try:
            fields = json.loads(self._record.read_bytes())
            return Record(**{**fields, "launch": Launch(**fields["launch"])})
        except (OSError, ValueError, TypeError, KeyError):
            return None

    def write(self, record: Record) -> None:
        draft = self._record.with_suffix(".tmp")
        draft.touch(mode=0o600)
        draft.write_text(json.dumps(asdict(record)))
        draft.replace(self._record)

    def clear(self) -> None:
        for path in (self._record, *self.folder.glob("*.sock"), *self.folder.glob("*.key")):
            path.unlink(missing_ok=True)

    def take_lease(self) -> BaseFileLock:
        lease = try_lock(self._leases / secrets.token_hex(8))
        assert lease, "the name is new"
        return lease

    def return_lease(self, lease: BaseFileLock) -> None:
        lease.release()
        with suppress(OSError):
            Path(lease.lock_file).unlink()

    def requests_in_flight(self) -> int:
        """Counts the leases that are held, and sweeps away those of commands that died."""
        held = 0
        for path in self._leases.glob("*"):
            if abandoned := try_lock(path):
                self.return_lease(abandoned)
            else:
                held += 1
        return held

    def last_use(self) -> int:
        """A value that changes whenever a request starts or ends."""
        return self._leases.stat().st_mtime_ns
