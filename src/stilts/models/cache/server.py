"""What llama-server lets a client learn about its slots, and do with them."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, aclosing
from pathlib import Path
from urllib.parse import urlencode

from stilts.core.errors import ModelError
from stilts.core.events import Emit, PrefillProgress
from stilts.core.messages import Frozen
from stilts.core.model import Slot
from stilts.models.cache.shape import digest
from stilts.models.connection import Connection, Json, RefusedError, at

_NOT_OFFERED = (404, 405, 501)

Queue = Callable[[int], AbstractAsyncContextManager[object]]
"""Gives a request its slot alone.

Asked for a slot that is busy, llama.cpp may load a cached prompt over the one that it is reading,
and then spins for ever.
"""


class NoSlotFilesError(ModelError):
    def __init__(self) -> None:
        super().__init__("This server cannot manage its slots. Start it with --slot-save-path DIR.")


class Stamp(Frozen):
    """A slot's state. Whoever uses or empties the slot changes it."""

    task: int | None = None
    """None until the slot has served a request."""
    tokens: int | None = None
    """Older servers do not say."""
    busy: bool = False

    @property
    def is_empty(self) -> bool:
        return self.task is None or self.tokens == 0


class SlotServer:
    def __init__(self, connection: Connection, served_name: str, queue: Queue) -> None:
        self._queue = queue
        self.has_files = True
        """Until the server says otherwise."""
        self._shows_slots = True
        self._connection = connection
        self._named = {"model": served_name}

    async def stamp(self, slot: Slot = Slot.MAIN) -> Stamp | None:
        """None if the server does not show its slots."""
        if not self._shows_slots:
            return None
        try:
            slots = await self._connection.fetch_value(at(f"/slots?{urlencode(self._named)}"))
        except RefusedError as refusal:
            self._shows_slots = refusal.status not in _NOT_OFFERED
            return None
        if not (
            isinstance(slots, list) and slots[slot:] and isinstance(shown := slots[slot], dict)
        ):
            return None
        task, tokens = (_count(shown.get(key)) for key in ("id_task", "n_prompt_tokens"))
        return Stamp(task=task, tokens=tokens, busy=bool(shown.get("is_processing")))

    async def identity(self, *, local: bool) -> str:
        """Differs for any other weights, window or template. The server checks none of these."""
        props = await self._connection.fetch(at(f"/props?{urlencode(self._named)}"))
        path = props.get("model_path")
        window = (props.get("default_generation_settings") or {}).get("n_ctx")
        modified = Path(path).stat().st_mtime_ns if local and path else 0
        return digest(path, modified, window, props.get("chat_template"), props.get("build_info"))

    async def save(self, name: str, slot: Slot) -> tuple[int, int]:
        """The tokens and the bytes that were written."""
        done = await self._act("save", slot, filename=f"{name}.bin")
        return done.get("n_saved") or 0, done.get("n_written") or 0

    async def restore(self, name: str, slot: Slot) -> None:
        await self._act("restore", slot, filename=f"{name}.bin")

    async def erase(self, slot: Slot) -> int:
        return (await self._act("erase", slot)).get("n_erased") or 0

    def alone(self, slot: Slot) -> AbstractAsyncContextManager[object]:
        return self._queue(slot.value)

    async def fill(self, tokens: list[int], slot: Slot, emit: Emit) -> int:
        """Leave exactly these tokens in a slot that is held `alone`. Gives how many were new."""
        body = self._named | {
            "prompt": tokens,
            "n_predict": 0,
            "id_slot": int(slot),
            "cache_prompt": True,
            "stream": True,
            "return_progress": True,
        }
        cached = 0
        async with aclosing(self._connection.stream(at("/completion"), body)) as chunks:
            async for chunk in chunks:
                match chunk.get("prompt_progress"):
                    case {"total": total, "cache": cached, "processed": processed}:
                        emit(PrefillProgress(total=total, cached=cached, processed=processed))
        return len(tokens) - cached

    async def _act(self, action: str, slot: Slot, **fields: str) -> Json:
        if self.has_files:
            try:
                route = at(f"/slots/{int(slot)}?action={action}")
                return await self._connection.fetch(route, self._named | fields)
            except RefusedError as refusal:
                if refusal.status not in _NOT_OFFERED:
                    raise
                self.has_files = False
        raise NoSlotFilesError


def _count(value: object) -> int | None:
    return value if isinstance(value, int) and value >= 0 else None
