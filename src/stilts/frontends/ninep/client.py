"""A small client that does one thing at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Self, TypeVar

from stilts.core.errors import StiltsError
from stilts.frontends.ninep import wire
from stilts.frontends.ninep.address import unix_socket

Reply = TypeVar("Reply", bound=wire.Message)

_ROOT = 0
_LOST = "The 9P server closed the connection."


class Client:
    def __init__(self, path: Path) -> None:
        self._socket = unix_socket()
        try:
            self._socket.connect(str(path))
        except OSError as error:
            self._socket.close()
            raise StiltsError(
                f"No 9P server answers at {path} ({error.strerror or error})."
                " Start one with `stilts serve`, or name its socket with -a."
            ) from None
        self._replies = self._socket.makefile("rb")
        self._fids = count(_ROOT + 1)
        self._msize = wire.MAX_MSIZE
        self._msize = self._ask(wire.Tversion(self._msize, wire.VERSION), wire.Rversion).msize
        self._ask(wire.Tattach(_ROOT, wire.NO_FID, "", ""), wire.Rattach)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._replies.close()
        self._socket.close()

    def stat(self, path: str) -> wire.Stat:
        stat = self._ask(wire.Tstat(fid := self._walk(path)), wire.Rstat).stat
        self._ask(wire.Tclunk(fid), wire.Rclunk)
        return stat

    def remove(self, path: str) -> None:
        self._ask(wire.Tremove(self._walk(path)), wire.Rremove)

    @contextmanager
    def open(self, path: str, mode: int) -> Iterator[int]:
        """After a failure it is not closed, since closing a prompt would submit it."""
        self._ask(wire.Topen(fid := self._walk(path), mode), wire.Ropen)
        yield fid
        self._ask(wire.Tclunk(fid), wire.Rclunk)

    def read(self, fid: int) -> Iterator[bytes]:
        offset = 0
        while data := self._ask(wire.Tread(fid, offset, self._iounit), wire.Rread).data:
            offset += len(data)
            yield data

    def write(self, fid: int, data: bytes, offset: int = 0) -> None:
        """The last message is never full, which tells the server that the text is whole."""
        for start in range(0, len(data) + 1, self._iounit):
            piece = data[start : start + self._iounit]
            self._ask(wire.Twrite(fid, offset + start, piece), wire.Rwrite)

    @property
    def _iounit(self) -> int:
        return self._msize - wire.IO_HEADER_BYTES

    def _walk(self, path: str) -> int:
        fid, names = next(self._fids), tuple(filter(None, path.split("/")))
        if len(self._ask(wire.Twalk(_ROOT, fid, names), wire.Rwalk).qids) < len(names):
            raise StiltsError("file does not exist")
        return fid

    def _ask(self, request: wire.Message, expected: type[Reply]) -> Reply:
        tag = wire.NO_TAG if isinstance(request, wire.Tversion) else 0
        try:
            self._socket.sendall(wire.encode(tag, request))
            if not (start := self._replies.read(wire.SIZE_BYTES)):
                raise StiltsError(_LOST)
            rest = self._replies.read(wire.size_of(start, self._msize) - wire.SIZE_BYTES)
        except ConnectionError:
            raise StiltsError(_LOST) from None
        _, reply = wire.decode(start + rest)
        if isinstance(reply, expected):
            return reply
        raise StiltsError(reply.reason if isinstance(reply, wire.Rerror) else "That is not 9P2000.")
