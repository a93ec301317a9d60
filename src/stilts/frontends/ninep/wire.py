"""9P2000's messages, and their bytes. Each field's annotation says how it travels."""

import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from typing import Annotated, Any, ClassVar, NamedTuple, TypeVar, cast, dataclass_transform

from stilts.core.errors import StiltsError

VERSION = "9P2000"
NO_TAG, NO_FID = 0xFFFF, 0xFFFFFFFF
SIZE_BYTES = 4
IO_HEADER_BYTES = 24
"""What a read or a write needs beside its data."""
MAX_MSIZE = 65_536 + IO_HEADER_BYTES
MOST_NAMES = 16
READ, WRITE, READ_WRITE, EXECUTE = range(4)
TRUNCATE, REMOVE_ON_CLOSE = 0x10, 0x40
MODE_DIRECTORY = 0x80000000

_HEADER = struct.Struct("<IBH")


class MalformedError(StiltsError):
    """The bytes are no 9P message, so nothing that follows them can be trusted either."""


class _Cursor:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    @property
    def is_done(self) -> bool:
        return self._at == len(self._data)

    def take(self, count: int) -> bytes:
        start, self._at = self._at, self._at + count
        if self._at > len(self._data):
            raise MalformedError("A 9P message ends in the middle of a field.")
        return self._data[start : self._at]


class _Form(NamedTuple):
    pack: Callable[[Any], bytes]
    unpack: Callable[[_Cursor], Any]

    def unpack_all(self, data: bytes) -> Any:
        value = self.unpack(cursor := _Cursor(data))
        if not cursor.is_done:
            raise MalformedError("A 9P message goes on after its last field.")
        return value


def _integer(width: int) -> _Form:
    return _Form(
        lambda value: value.to_bytes(width, "little"),
        lambda cursor: int.from_bytes(cursor.take(width), "little"),
    )


def _counted(width: int) -> _Form:
    count = _integer(width)
    return _Form(
        lambda data: count.pack(len(data)) + data, lambda cursor: cursor.take(count.unpack(cursor))
    )


def _sized(inner: _Form) -> _Form:
    outer = _counted(2)
    return _Form(
        lambda value: outer.pack(inner.pack(value)),
        lambda cursor: inner.unpack_all(outer.unpack(cursor)),
    )


def _several(item: _Form) -> _Form:
    count = _integer(2)
    return _Form(
        lambda items: count.pack(len(items)) + b"".join(map(item.pack, items)),
        lambda cursor: tuple(item.unpack(cursor) for _ in range(count.unpack(cursor))),
    )


def _record(kind: Any) -> _Form:
    forms: dict[str, _Form] = {f.name: cast(Any, f.type).__metadata__[0] for f in fields(kind)}
    return _Form(
        lambda value: b"".join(form.pack(getattr(value, name)) for name, form in forms.items()),
        lambda cursor: kind(*[form.unpack(cursor) for form in forms.values()]),
    )


_STRING = _counted(2)
_TEXT = _Form(
    lambda text: _STRING.pack(text.encode(errors="replace")),
    lambda cursor: _STRING.unpack(cursor).decode(errors="replace"),
)

U8 = Annotated[int, _integer(1)]
U16 = Annotated[int, _integer(2)]
U32 = Annotated[int, _integer(4)]
U64 = Annotated[int, _integer(8)]
Text = Annotated[str, _TEXT]
Data = Annotated[bytes, _counted(4)]


@dataclass(frozen=True)
class Qid:
    type: U8
    version: U32
    path: U64


OneQid = Annotated[Qid, _record(Qid)]


@dataclass(frozen=True)
class Stat:
    type: U16
    dev: U32
    qid: OneQid
    mode: U32
    atime: U32
    mtime: U32
    length: U64
    name: Text
    uid: Text
    gid: Text
    muid: Text


_ENTRY = _sized(_record(Stat))
OneStat = Annotated[Stat, _sized(_ENTRY)]
"""In a message, it has its size in front twice."""


class Message:
    code: ClassVar[int]
    form: ClassVar[_Form]


Kind = TypeVar("Kind", bound=Message)

MESSAGES: dict[int, type[Message]] = {}


@dataclass_transform(frozen_default=True)
def _message(code: int) -> Callable[[type[Kind]], type[Kind]]:
    def register(kind: type[Kind]) -> type[Kind]:
        MESSAGES[code] = kind = dataclass(frozen=True)(kind)
        kind.code, kind.form = code, _record(kind)
        return kind

    return register


@_message(100)
class Tversion(Message):
    msize: U32
    version: Text


@_message(101)
class Rversion(Message):
    msize: U32
    version: Text


@_message(102)
class Tauth(Message):
    afid: U32
    uname: Text
    aname: Text


@_message(104)
class Tattach(Message):
    fid: U32
    afid: U32
    uname: Text
    aname: Text


@_message(105)
class Rattach(Message):
    qid: OneQid


@_message(107)
class Rerror(Message):
    reason: Text


@_message(108)
class Tflush(Message):
    old_tag: U16


@_message(109)
class Rflush(Message):
    pass


@_message(110)
class Twalk(Message):
    fid: U32
    new_fid: U32
    names: Annotated[tuple[str, ...], _several(_TEXT)]


@_message(111)
class Rwalk(Message):
    qids: Annotated[tuple[Qid, ...], _several(_record(Qid))]


@_message(112)
class Topen(Message):
    fid: U32
    mode: U8


@_message(113)
class Ropen(Message):
    qid: OneQid
    iounit: U32


@_message(114)
class Tcreate(Message):
    fid: U32
    name: Text
    permissions: U32
    mode: U8


@_message(116)
class Tread(Message):
    fid: U32
    offset: U64
    count: U32


@_message(117)
class Rread(Message):
    data: Data


@_message(118)
class Twrite(Message):
    fid: U32
    offset: U64
    data: Data


@_message(119)
class Rwrite(Message):
    count: U32


@_message(120)
class Tclunk(Message):
    fid: U32


@_message(121)
class Rclunk(Message):
    pass


@_message(122)
class Tremove(Message):
    fid: U32


@_message(123)
class Rremove(Message):
    pass


@_message(124)
class Tstat(Message):
    fid: U32


@_message(125)
class Rstat(Message):
    stat: OneStat


@_message(126)
class Twstat(Message):
    fid: U32
    stat: OneStat


@_message(127)
class Rwstat(Message):
    pass


def encode(tag: int, message: Message) -> bytes:
    body = message.form.pack(message)
    return _HEADER.pack(_HEADER.size + len(body), message.code, tag) + body


def size_of(start: bytes, msize: int) -> int:
    """The whole message's, from its first bytes. It is judged before any more are read."""
    size = int.from_bytes(start[:SIZE_BYTES], "little")
    if not _HEADER.size <= size <= msize:
        raise MalformedError(f"A 9P message cannot be {size:,} bytes long.")
    return size


def decode(data: bytes) -> tuple[int, Message | None]:
    """The tag and the message, which is None if it is of a kind that is not spoken here."""
    if size_of(data, len(data)) != len(data):
        raise MalformedError("A 9P message is longer than it says.")
    _, code, tag = _HEADER.unpack_from(data)
    kind = MESSAGES.get(code)
    return tag, kind.form.unpack_all(data[_HEADER.size :]) if kind else None


def encode_entry(stat: Stat) -> bytes:
    return _ENTRY.pack(stat)


def decode_entries(data: bytes) -> Iterator[Stat]:
    cursor = _Cursor(data)
    while not cursor.is_done:
        yield _ENTRY.unpack(cursor)
