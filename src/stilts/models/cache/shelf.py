"""Saved copies of a slot, each with a label that says what it holds."""

from stilts.core.errors import ModelError
from stilts.core.messages import Frozen
from stilts.core.model import Slot
from stilts.models.cache.server import NoSlotFilesError, SlotServer
from stilts.models.cache.shape import Shape, digest
from stilts.models.connection import RefusedError
from stilts.runtime.machine import size_text
from stilts.runtime.slots import BASE, SlotFiles

# Until a save has shown the model's own figure. Few models need more.
_GUESSED_BYTES_PER_TOKEN = 256 * 1024


class Label(Frozen):
    key: str
    """A session's id, a `base_key`, or a side question's."""
    identity: str
    shape: Shape
    tokens: int
    size: int


class _Rate(Frozen):
    bytes_per_token: int


def base_key(shape: Shape) -> str:
    return BASE + shape.fixed


class Shelf:
    def __init__(self, server: SlotServer, files: SlotFiles, slots: int, *, local: bool) -> None:
        """`local` means that the server keeps its slot files in the folder of `files`."""
        self.server = server
        self.files = files
        self.local = local
        self._slots = slots

    def label(self, key: str) -> Label | None:
        label = self.files.read(self._name(key), Label)
        return label if label and label.key == key else None

    def discard(self, key: str) -> None:
        if self.local or self.label(key):
            self.files.discard(self._name(key))

    async def save(self, key: str, shape: Shape, slot: Slot = Slot.MAIN, spared: str = "") -> Label:
        """Other files are deleted to make room, but never the one whose key is `spared`."""
        if not self.server.has_files:
            raise NoSlotFilesError
        name, identity = self._name(key), await self.server.identity(local=self.local)
        if rate := self.files.read(f"rate-{identity}", _Rate):
            self._admit(name, shape.tokens * rate.bytes_per_token, spared)
        else:
            self._check_cap(1)
            self._check_disk(shape.tokens * _GUESSED_BYTES_PER_TOKEN)
        self.files.discard(name)  # A file without a label is never restored.
        try:
            tokens, size = await self.server.save(name, slot)
            if not tokens:
                raise ModelError("The slot is empty.")
            self.files.write(f"rate-{identity}", _Rate(bytes_per_token=size // tokens))
            self._admit(name, size, spared)
            label = Label(key=key, identity=identity, shape=shape, tokens=tokens, size=size)
            self.files.write(name, label)
        except BaseException:
            self.files.discard(name)
            raise
        return label

    async def restore(self, label: Label, slot: Slot = Slot.MAIN) -> None:
        """A file that cannot be used is discarded."""
        name = self._name(label.key)
        if label.identity != await self.server.identity(local=self.local):
            self.discard(label.key)
            raise ModelError("The saved cache was for another model or window, and is discarded.")
        try:
            await self._restore(name, slot)
        except RefusedError as refusal:
            self.discard(label.key)
            raise ModelError(f"The saved cache is discarded: {refusal.reason}.") from None
        self.files.touch(name)

    async def _restore(self, name: str, slot: Slot) -> None:
        try:
            await self.server.restore(name, slot)
        except RefusedError:
            if self._slots == 1:
                raise
            # Where slots share a window, a prompt pushes the side slot out, but a restore does not.
            await self.server.erase(Slot.SIDE)
            await self.server.restore(name, slot)

    def _admit(self, name: str, size: int, spared: str) -> None:
        self._check_cap(size)
        self._check_disk(size)
        if self.local and not self.files.make_room(name, size, spared):
            raise ModelError("There is no room for the cache. Raise runtime.slot_disk_mib.")

    def _check_cap(self, size: int) -> None:
        if size > self.files.cap:
            cap = size_text(self.files.cap)
            raise ModelError(f"The cache is over the cap of {cap}. Raise runtime.slot_disk_mib.")

    def _check_disk(self, size: int) -> None:
        if self.local and size > self.files.room():
            raise ModelError(f"The disk of {self.files.folder} is too full to save the cache.")

    def _name(self, key: str) -> str:
        if self.local:
            return key
        # Files on another server's disk cannot be deleted, so the same two are overwritten.
        kind = "base" if key.startswith(BASE) else "session"
        return f"stilts-{digest(str(self.files.folder))}-{kind}"
