"""Where the socket is."""

import os
import socket
from pathlib import Path

from stilts.core.errors import UsageError

VARIABLE = "STILTS_9P"


def usual_path() -> Path:
    """In the Stilts home, which the sandbox hides."""
    from stilts.app.home import home

    return Path(os.environ.get(VARIABLE) or home() / "9p.sock")


def unix_socket() -> socket.socket:
    if not hasattr(socket, "AF_UNIX"):
        raise UsageError("9P needs Unix sockets, which Python lacks here. Use `stilts pipe`.")
    return socket.socket(socket.AF_UNIX)
