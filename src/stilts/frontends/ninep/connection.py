"""One client's conversation with a tree. Each request is a task, so none holds up another."""

import asyncio
import getpass
import hashlib
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from stilts.core.errors import StiltsError
from stilts.frontends.ninep import wire
from stilts.frontends.ninep.nodes import File, Folder, Handle, Node

MOST_FIDS = 4096
MOST_PENDING = 1024
_LEAST_MSIZE = 256
_KEEP = 0xFFFFFFFF
_NEEDS = {wire.READ: 0o400, wire.WRITE: 0o200, wire.READ_WRITE: 0o600, wire.EXECUTE: 0o100}
# Linux finds an errno by these very words.
_NOT_FOUND, _FORBIDDEN, _NO_FOLDER = "file does not exist", "permission denied", "not a directory"


@dataclass(frozen=True)
class _Place:
    node: Node
    name: str = "/"
    parent: "_Place | None" = None

    @property
    def path(self) -> str:
        return f"{self.parent.path}/{self.name}" if self.parent else ""

    @property
    def is_gone(self) -> bool:
        return self.node.is_gone() or bool(self.parent and self.parent.is_gone)

    @property
    def permissions(self) -> int:
        return self.node.permissions if isinstance(self.node, File) else wire.MODE_DIRECTORY | 0o700

    @property
    def qid(self) -> wire.Qid:
        number = hashlib.blake2b(self.path.encode(errors="replace"), digest_size=8).digest()
        return wire.Qid(self.permissions >> 24, 0, int.from_bytes(number))

    @property
    def stat(self) -> wire.Stat:
        length = self.node.length() if isinstance(self.node, File) else 0
        now, owners = int(time.time()), [_user()] * 3
        return wire.Stat(0, 0, self.qid, self.permissions, now, now, length, self.name, *owners)

    def step(self, name: str) -> "_Place":
        if not isinstance(self.node, Folder):
            raise StiltsError(_NO_FOLDER)
        if name in (".", ".."):
            return (name == ".." and self.parent) or self
        if not (found := self.node.find(name)):
            raise StiltsError(_NOT_FOUND)
        return _Place(found, name, self)


class _Listing(Handle):
    """A read gives whole entries, and goes on only from where the last one ended."""

    def __init__(self, place: _Place, folder: Folder) -> None:
        self._place, self._folder = place, folder
        self._left = deque[bytes]()
        self._offset = 0

    async def read(self, offset: int, count: int) -> bytes:
        if not offset:
            stats = (self._place.step(name).stat for name in self._folder.names())
            self._left = deque(map(wire.encode_entry, stats))
        elif offset != self._offset:
            raise StiltsError("bad offset in directory read")
        data = bytearray()
        while self._left and len(data) + len(self._left[0]) <= count:
            data += self._left.popleft()
        if self._left and not data:
            raise StiltsError("The count is too small for a directory entry.")
        self._offset = offset + len(data)
        return bytes(data)


@dataclass
class _Fid:
    place: _Place
    handle: Handle | None = None
    rights: int = 0

    def open_for(self, right: int) -> Handle:
        if not (self.handle and self.rights & right):
            raise StiltsError(
                f"The fid is not open for {'reading' if right & 0o400 else 'writing'}."
            )
        return self.handle


class Connection:
    def __init__(
        self, root: Folder, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self._root = _Place(root)
        self._reader, self._writer = reader, writer
        self._msize = 0
        """Until a version is agreed, there is none."""
        self._fids: dict[int, _Fid] = {}
        self._pending: dict[int, asyncio.Task[None]] = {}

    async def serve(self) -> None:
        """Until the client leaves, or sends what is not 9P."""
        try:
            with suppress(wire.MalformedError, EOFError, OSError):
                while True:
                    start = await self._reader.readexactly(wire.SIZE_BYTES)
                    size = wire.size_of(start, self._msize or wire.MAX_MSIZE)
                    rest = await self._reader.readexactly(size - wire.SIZE_BYTES)
                    self._receive(*wire.decode(start + rest))
                    # A request that does not block is answered before the next is read, and a
                    # client that leaves its answers unread is not read from.
                    await asyncio.sleep(0)
                    await self._writer.drain()
        finally:
            self._reset()
            self._writer.close()

    def _receive(self, tag: int, request: wire.Message | None) -> None:
        if isinstance(request, wire.Tversion):
            self._reply(tag, self._version(request))
        elif tag in self._pending:
            raise wire.MalformedError("The tag is in use, so no reply could be told apart.")
        elif isinstance(request, wire.Tflush):
            if flushed := self._pending.pop(request.old_tag, None):
                flushed.cancel()
            self._reply(tag, wire.Rflush())
        elif not self._msize:
            self._reply(tag, wire.Rerror("Tversion must come first."))
        elif len(self._pending) >= MOST_PENDING:
            self._reply(tag, wire.Rerror(f"{MOST_PENDING} requests are waiting. Flush some."))
        else:
            self._pending[tag] = asyncio.create_task(self._answer(tag, request))

    async def _answer(self, tag: int, request: wire.Message | None) -> None:
        try:
            reply = await self._carry_out(request)
        except (StiltsError, OSError) as error:
            reply = self._refusal(str(error))
        except Exception as error:
            reply = self._refusal(f"Stilts itself failed; please report this: {error!r}")
        if self._pending.get(tag) is asyncio.current_task():
            del self._pending[tag]
            self._reply(tag, reply)

    def _reply(self, tag: int, reply: wire.Message) -> None:
        if len(data := wire.encode(tag, reply)) > (self._msize or wire.MAX_MSIZE):
            data = wire.encode(tag, wire.Rerror("The reply does not fit the msize."))
        if not self._writer.is_closing():
            self._writer.write(data)

    def _refusal(self, reason: str) -> wire.Rerror:
        return wire.Rerror(reason.encode(errors="replace")[: self._iounit].decode(errors="ignore"))

    def _reset(self) -> None:
        while self._pending:
            self._pending.popitem()[1].cancel()
        while self._fids:
            if handle := self._fids.popitem()[1].handle:
                handle.release()

    @property
    def _iounit(self) -> int:
        return self._msize - wire.IO_HEADER_BYTES

    def _version(self, request: wire.Tversion) -> wire.Message:
        self._reset()
        self._msize, msize = 0, min(request.msize, wire.MAX_MSIZE)
        if msize < _LEAST_MSIZE:
            return wire.Rerror(f"The msize must be at least {_LEAST_MSIZE}.")
        if request.version.partition(".")[0] != wire.VERSION:
            return wire.Rversion(msize, "unknown")
        self._msize = msize
        return wire.Rversion(msize, wire.VERSION)

    async def _carry_out(self, request: wire.Message | None) -> wire.Message:
        match request:
            case wire.Tauth():
                raise StiltsError("authentication not required")
            case wire.Tattach():
                self._assign(request.fid, self._root)
                return wire.Rattach(self._root.qid)
            case wire.Twalk():
                return self._walk(request)
            case wire.Topen():
                return self._open(request)
            case wire.Tread(fid, offset, count):
                handle = self._fid(fid).open_for(0o400)
                return wire.Rread(await handle.read(offset, min(count, self._iounit)))
            case wire.Twrite(fid, offset, data):
                handle = self._living(fid).open_for(0o200)
                await handle.write(offset, data, is_full=len(data) >= self._iounit)
                return wire.Rwrite(len(data))
            case wire.Tclunk() | wire.Tremove():
                return await self._let_go(request)
            case wire.Tstat():
                return wire.Rstat(self._living(request.fid).place.stat)
            case wire.Twstat(fid, stat):
                # A mount sets times and truncates this way. Neither means anything here.
                place = self._living(fid).place
                if stat.name not in ("", place.name) or stat.mode not in (_KEEP, place.permissions):
                    raise StiltsError(_FORBIDDEN)
                return wire.Rwstat()
            case wire.Tcreate():
                raise StiltsError(_FORBIDDEN)
        raise StiltsError("That is not a request of 9P2000.")

    def _walk(self, request: wire.Twalk) -> wire.Rwalk:
        fid, qids = self._living(request.fid), list[wire.Qid]()
        if fid.handle:
            raise StiltsError("An open fid cannot be walked.")
        if len(request.names) > wire.MOST_NAMES:
            raise StiltsError(f"A walk has up to {wire.MOST_NAMES} names.")
        place = fid.place
        for name in request.names:
            try:
                place = place.step(name)
            except StiltsError:
                if not qids:
                    raise
                return wire.Rwalk(tuple(qids))
            qids.append(place.qid)
        if request.new_fid == request.fid:
            fid.place = place
        else:
            self._assign(request.new_fid, place)
        return wire.Rwalk(tuple(qids))

    def _open(self, request: wire.Topen) -> wire.Ropen:
        fid, needed = self._living(request.fid), _NEEDS[request.mode & 3]
        node, truncates = fid.place.node, bool(request.mode & wire.TRUNCATE)
        if fid.handle:
            raise StiltsError("file already open for I/O")
        granted = node.permissions if isinstance(node, File) else 0o400
        if (needed | 0o200 * truncates) & ~granted or request.mode & wire.REMOVE_ON_CLOSE:
            raise StiltsError(_FORBIDDEN)
        if isinstance(node, Folder):
            fid.handle = _Listing(fid.place, node)
        elif isinstance(node, File):
            fid.handle = node.open()
            if truncates:
                fid.handle.truncate()
        fid.rights = needed
        return wire.Ropen(fid.place.qid, self._iounit)

    async def _let_go(self, request: wire.Tclunk | wire.Tremove) -> wire.Message:
        """The fid is free afterwards, also after an error."""
        fid = self._fid(request.fid)
        del self._fids[request.fid]
        try:
            if isinstance(request, wire.Tclunk):
                if fid.handle:
                    await fid.handle.close()
                return wire.Rclunk()
            if fid.place.is_gone or not fid.place.node.remove:
                raise StiltsError(_NOT_FOUND if fid.place.is_gone else _FORBIDDEN)
            await fid.place.node.remove()
            return wire.Rremove()
        finally:
            if fid.handle:
                fid.handle.release()

    def _assign(self, number: int, place: _Place) -> None:
        if number in self._fids or number == wire.NO_FID:
            raise StiltsError("fid already in use")
        if len(self._fids) >= MOST_FIDS:
            raise StiltsError(f"A connection holds up to {MOST_FIDS} fids. Clunk some.")
        self._fids[number] = _Fid(place)

    def _fid(self, number: int) -> _Fid:
        if number not in self._fids:
            raise StiltsError("fid unknown or out of range")
        return self._fids[number]

    def _living(self, number: int) -> _Fid:
        if (fid := self._fid(number)).place.is_gone:
            raise StiltsError(_NOT_FOUND)
        return fid


@cache
def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "none"
