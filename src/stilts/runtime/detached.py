"""Starts a server that outlives the command, and the terminal, that it came from."""

import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

if sys.platform == "win32":
    _DETACHED = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
else:
    _DETACHED = 0


def start_detached(
    command: Sequence[str | Path], log: Path, environment: Mapping[str, str] | None = None
) -> subprocess.Popen[bytes]:
    """It works in a neutral folder, and its `returncode` is set as soon as it ends."""
    with log.open("wb") as output:
        child = subprocess.Popen(
            command,
            cwd=log.anchor,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            creationflags=_DETACHED,
        )
    threading.Thread(target=child.wait, name="reap server", daemon=True).start()
    return child
