"""What a tree is made of: folders, files, and the ways in which an open file behaves."""

import codecs
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any

from stilts.core.errors import UsageError

MAX_WRITTEN_BYTES = 8_000_000

Render = Callable[[], str | Awaitable[str]]
Obey = Callable[[str], Awaitable[str | None]]


class Handle:
    """An open file. An operation that fails raises a `StiltsError`, which the client is told."""

    async def read(self, offset: int, count: int) -> bytes:
        return b""

    async def write(self, offset: int, data: bytes, *, is_full: bool) -> None:
        """If it `is_full`, the data filled its message, so more of it may follow."""

    def truncate(self) -> None:
        pass

    async def close(self) -> None:
        """The client has finished with it."""

    def release(self) -> None:
        """After `close`, or in its place if the connection was lost."""


@dataclass(frozen=True, kw_only=True)
class Node:
    remove: Callable[[], Awaitable[None]] | None = None
    is_gone: Callable[[], bool] = lambda: False


@dataclass(frozen=True)
class File(Node):
    open: Callable[[], Handle]
    permissions: int = 0o400
    length: Callable[[], int] = lambda: 0


@dataclass(frozen=True)
class Folder(Node):
    names: Callable[[], Iterable[str]]
    find: Callable[[str], Node | None]


def folder_of(entries: Callable[[], dict[str, Node]], **more: Any) -> Folder:
    return Folder(entries, lambda name: entries().get(name), **more)


def as_bytes(text: str) -> bytes:
    """With the last line ended, as the tools of a shell expect."""
    return (text if text.endswith("\n") or not text else f"{text}\n").encode(errors="replace")


class Text(Handle):
    """A read from the start renders it afresh, and the rest is read from that same text."""

    def __init__(self, render: Render) -> None:
        self._render = render
        self._data: bytes | None = None

    async def read(self, offset: int, count: int) -> bytes:
        if self._data is None or not offset:
            self._data = as_bytes(await self.content())
        return self._data[offset : offset + count]

    async def content(self) -> str:
        text = self._render()
        return text if isinstance(text, str) else await text


class Growing(Text):
    """A read at its end finds what has been added since."""

    async def read(self, offset: int, count: int) -> bytes:
        if self._data is not None and offset >= len(self._data):
            self._data = None
        return await super().read(offset, count)


class Document(Text):
    """A write replaces all from its offset on, so it overwrites at 0 and appends at the end."""

    def __init__(self, render: Callable[[], str], keep: Callable[[str], None]) -> None:
        super().__init__(render)
        self._keep = keep
        self._draft: bytearray | None = None
        self._is_kept = True

    async def write(self, offset: int, data: bytes, *, is_full: bool) -> None:
        draft = bytearray(as_bytes(await self.content())) if self._draft is None else self._draft
        self._draft, self._is_kept = None, True  # If this write is refused, nothing is kept later.
        draft[offset:] = data
        _check_size(draft)
        if not is_full:
            self._keep(_decoded(draft, final=False))
        self._draft, self._is_kept = draft, not is_full

    def truncate(self) -> None:
        self._draft, self._is_kept = bytearray(), False

    async def close(self) -> None:
        if self._draft is not None and not self._is_kept:
            self._keep(_decoded(self._draft))


class Letter(Handle):
    """Gathers its writes, and sends them at close. One that was cut short is never sent."""

    def __init__(self, send: Callable[[str], None]) -> None:
        self._send = send
        self._draft = bytearray()
        self._decoder = _Decoder()
        self._refusal: UsageError | None = None

    async def write(self, offset: int, data: bytes, *, is_full: bool) -> None:
        if self._refusal:
            raise self._refusal
        try:
            self._draft += data
            _check_size(self._draft)
            _decoded(data, self._decoder, final=False)
        except UsageError as error:
            self._refusal, self._draft = error, bytearray()
            raise

    async def close(self) -> None:
        if text := _decoded(self._draft).strip():
            self._send(text)


class Control(Text):
    """Each write is an order. If it has a reply, that is what the same handle then reads."""

    def __init__(self, render: Render, obey: Obey) -> None:
        super().__init__(render)
        self._obey = obey
        self._order = bytearray()
        self._reply: bytes | None = None
        self._written_to = 0
        self._reply_at: int | None = None

    async def write(self, offset: int, data: bytes, *, is_full: bool) -> None:
        order, self._order = self._order + data, bytearray()
        _check_size(order)
        self._written_to = offset + len(data)
        if is_full:
            self._order = order
        else:
            reply = await self._obey(_decoded(order))
            self._reply, self._reply_at = None if reply is None else as_bytes(reply), None

    async def read(self, offset: int, count: int) -> bytes:
        await self.close()
        if self._reply is None:
            return await super().read(offset, count)
        if self._reply_at is None:  # Through a mount, a read goes on from where the write ended.
            self._reply_at = offset if offset == self._written_to else 0
        start = max(offset - self._reply_at, 0)
        return self._reply[start : start + count]

    async def close(self) -> None:
        if self._order:
            await self.write(self._written_to, b"", is_full=False)


def text_file(render: Callable[[], str]) -> File:
    return File(lambda: Text(render))


def document(render: Callable[[], str], keep: Callable[[str], None]) -> File:
    return File(lambda: Document(render, keep), 0o600, lambda: len(as_bytes(render())))


def control(render: Render, obey: Obey) -> File:
    return File(lambda: Control(render, obey), 0o600)


_Decoder = codecs.getincrementaldecoder("utf-8-sig")


def _decoded(
    data: bytes | bytearray, decoder: codecs.IncrementalDecoder | None = None, *, final: bool = True
) -> str:
    try:
        return (decoder or _Decoder()).decode(bytes(data), final).replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise UsageError("What was written is not UTF-8 text.") from None


def _check_size(data: bytearray) -> None:
    if len(data) > MAX_WRITTEN_BYTES:
        most = f"{MAX_WRITTEN_BYTES // 10**6} MB"
        raise UsageError(f"That is over {most}. Save it to a file, and ask about that.")
