"""Listening on a Unix socket that only its owner can reach."""

import asyncio
import errno
import socket
import struct
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import psutil

from stilts.app.hub import Hub
from stilts.core.errors import UsageError
from stilts.frontends.ninep.address import unix_socket
from stilts.frontends.ninep.connection import Connection
from stilts.frontends.ninep.tree import tree_of
from stilts.safety.process import SUPERVISOR

_CREDENTIALS = struct.Struct("iII")


@asynccontextmanager
async def listening(hub: Hub, path: Path) -> AsyncIterator[None]:
    root, serving = tree_of(hub), set[asyncio.Task[None]]()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if _is_a_command(writer.get_extra_info("socket")):
            writer.close()
        else:
            serving.add(task := asyncio.create_task(Connection(root, reader, writer).serve()))
            task.add_done_callback(serving.discard)

    with _bound(path) as bound:
        server = await asyncio.start_unix_server(accept, sock=bound, backlog=socket.SOMAXCONN)
        try:
            yield
        finally:
            server.close()
            path.unlink(missing_ok=True)
            for task in serving:
                task.cancel()
            await asyncio.gather(*serving, return_exceptions=True)


def _bound(path: Path) -> socket.socket:
    bound = unix_socket()
    try:
        _clear(path)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        bound.bind(str(path))
        path.chmod(0o600)  # Nobody can connect before it listens.
    except (OSError, UsageError) as error:
        bound.close()
        raise UsageError(f"Cannot serve 9P at {path}: {error}. Name another with --9p.") from None
    return bound


def _clear(path: Path) -> None:
    """Only a socket that a dead server has left is taken over."""
    if path.is_socket():
        with unix_socket() as probe:
            probe.setblocking(False)
            if probe.connect_ex(str(path)) != errno.ECONNREFUSED:
                raise UsageError("another server is there")
        path.unlink()
    elif path.exists():
        raise UsageError("it exists, and is no socket")


def _is_a_command(peer: socket.socket) -> bool:
    """Landlock lets a model's command reach a socket, where it could approve its own requests."""
    if sys.platform != "linux":
        return False
    raw = peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    pid = _CREDENTIALS.unpack(raw)[0]
    return bool(pid) and _is_supervised(pid)  # 0 is one beyond this process's namespace.


def _is_supervised(pid: int) -> bool:
    """A command's orphans stay below its supervisor. One that has ended could have been either."""
    try:
        ancestor: psutil.Process | None = psutil.Process(pid)
        while ancestor and str(SUPERVISOR) not in ancestor.cmdline():
            ancestor = ancestor.parent()
    except psutil.AccessDenied:
        return False  # The line has reached another user's processes.
    except psutil.Error:
        return True
    return ancestor is not None
