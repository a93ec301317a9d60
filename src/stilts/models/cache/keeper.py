"""When to save a session's main slot, and when to bring it back."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from stilts.core.errors import ModelError
from stilts.core.events import Emit, MissReason, Notice
from stilts.core.messages import Frozen
from stilts.core.model import Model, Request
from stilts.models.cache.server import NoSlotFilesError, Stamp
from stilts.models.cache.shape import Shape
from stilts.models.cache.shelf import Label, Shelf, base_key

# The unsaved tokens that are worth a file.
_BEFORE_A_SIDE_CALL = 64
_AT_CLOSE = 512
_AFTER_AN_ANSWER = 1024

_USUAL_SIDE_OUTPUT = 1024
_CLOSING_LOOK_SECONDS = 2
_SAVE_SECONDS = 60
FAILURES = (ModelError, OSError)
"""What upkeep of the cache may meet, and must keep from the run. A timeout is an `OSError`."""


class _Trail(Frozen):
    """How a session left the slot, for the process that resumes it."""

    last: Shape
    stamp: Stamp | None


@dataclass(frozen=True)
class Found:
    """What a request found in the slot, and what was done about it."""

    lost: MissReason | None = None
    restored: Label | None = None
    is_sure: bool = False
    """The slot was seen or restored, and not merely presumed to be as it was left."""


class Keeper:
    def __init__(
        self,
        model: Model,
        shelf: Shelf,
        session: str,
        emit: Emit,
        *,
        resumable: bool,
        is_up: Callable[[], Awaitable[bool]],
    ) -> None:
        """`is_up` tells whether the server can be asked without starting it."""
        self.shelf = shelf
        self.session = session
        self._model = model
        self._emit = emit
        self._resumable = resumable
        self._is_up = is_up
        trail = shelf.files.read(self._trail_name, _Trail)
        self.last = trail.last if trail else None
        """The latest request on the main slot."""
        self._stamp = trail.stamp if trail else None
        """The slot after that request. None if it was cut short, or the server does not say."""
        self._left = not self._stamp
        """The slot is known or presumed to hold something else."""
        self._side_calls = False
        self._side_calls_evict = model.capabilities.slots == 1
        self._saves_by_itself = shelf.files.cap > 0

    async def holds(self) -> bool:
        """Whether the main slot still holds the session's latest request, and is idle."""
        stamp = await self.shelf.server.stamp()
        return self._is_ours(stamp) and not (stamp and stamp.busy)

    async def before_main(self, shape: Shape) -> Found:
        """Put the best saved start for this request in the slot, unless it has a better one."""
        lost: MissReason | None = None
        stamp = restored = None
        with suppress(*FAILURES):
            stamp = await self.shelf.server.stamp()
            if not self._is_ours(stamp):
                lost = "server_restarted" if stamp and stamp.task is None else "displaced"
                # Some servers empty every idle slot at each request.
                self._side_calls_evict |= self._side_calls and self._was_emptied(stamp)
            restored = await self._restore_best(shape, stamp, lost=bool(lost))
        self._side_calls = False
        return Found(lost, restored, is_sure=bool(stamp or restored))

    def reading(self, shape: Shape) -> None:
        """The server has taken a request, and has read `shape.prompt` tokens of it."""
        self.last, self._stamp, self._left = shape, None, False

    async def after_main(self, *, answered: bool) -> None:
        with suppress(*FAILURES):
            stamp = await self.shelf.server.stamp()
            # It is still busy if the reply was stopped early, and its state is yet to settle.
            self._stamp = None if stamp and stamp.busy else stamp
        # The server may idle out before the next prompt. Saves get rarer as they get larger.
        if answered and self._resumable and self.last:
            await self._save_if(max(_AFTER_AN_ANSWER, self.last.tokens // 3))

    async def before_side(self, request: Request) -> None:
        with suppress(*FAILURES):
            if self._has_unsaved(_BEFORE_A_SIDE_CALL) and await self._would_evict(request):
                await self._save_if(_BEFORE_A_SIDE_CALL)
        self._side_calls = True
        self._left |= self._model.capabilities.slots == 1

    async def make_way(self) -> None:
        """The main slot is about to be used for something other than this session."""
        await self._save_if(_BEFORE_A_SIDE_CALL)
        self._left = True

    async def save(self) -> Label:
        if not self.last or not await self.holds():
            raise ModelError("The slot does not hold this session, so there is nothing to save.")
        return await self.shelf.save(self.session, self.last)

    async def restore(self) -> Label:
        if not (label := self.shelf.label(self.session)):
            raise ModelError("This session has no saved cache.")
        await self.shelf.restore(label)
        self.reading(label.shape)
        self._stamp = await self.shelf.server.stamp()
        return label

    def distrust(self, label: Label) -> None:
        """A restored file was not reused, and the next would fare no better."""
        self._saves_by_itself &= label.key != self.session
        with suppress(OSError):
            self.shelf.discard(label.key)

    def forget(self) -> None:
        self.last, self._left = None, True
        self.shelf.discard(self.session)
        self.shelf.files.discard(self._trail_name)

    async def close(self) -> None:
        if not (self._resumable and self.last):
            return
        with suppress(*FAILURES):
            if self._has_unsaved(_AT_CLOSE):
                async with asyncio.timeout(_CLOSING_LOOK_SECONDS):
                    held = await self._is_up() and await self.holds()
                if held:
                    async with asyncio.timeout(_SAVE_SECONDS):
                        await self.shelf.save(self.session, self.last)
        with suppress(OSError):
            trail = _Trail(last=self.last, stamp=None if self._left else self._stamp)
            self.shelf.files.write(self._trail_name, trail)

    @property
    def _trail_name(self) -> str:
        return f"trail-{self.session}"

    def _is_ours(self, stamp: Stamp | None) -> bool:
        if self._left or not self.last:
            return False
        if stamp is None:
            return True
        return not stamp.is_empty and self._stamp in (None, stamp)

    def _was_emptied(self, stamp: Stamp | None) -> bool:
        return bool(stamp and stamp.tokens == 0 and not self.shelf.local)

    async def _restore_best(self, shape: Shape, stamp: Stamp | None, *, lost: bool) -> Label | None:
        own = self.shelf.label(self.session) if lost else None
        if own and own.shape.model != shape.model:
            self.shelf.discard(self.session)
        elif own and own.shape.fixed == shape.fixed and await self._restored(own):
            return own
        # A slot that may hold more of this conversation than its fixed prompt is left alone.
        begins_anew = self.last.turns[:1] != shape.turns[:1] if self.last else len(shape.turns) < 3
        if begins_anew or (lost and (stamp is None or stamp.is_empty)):
            base = self.shelf.label(base_key(shape))
            return base if base and await self._restored(base) else None
        return None

    async def _restored(self, label: Label) -> bool:
        try:
            await self.shelf.restore(label)
        except NoSlotFilesError:
            return False
        except FAILURES as error:
            self._emit(Notice(content=str(error)))
            return False
        return True

    async def _would_evict(self, request: Request) -> bool:
        """Slots that share a window drop the idle one, unsaved, when the window fills."""
        if self._side_calls_evict or not self.last:
            return True
        window = self._model.capabilities.context_window
        side = await self._model.count(request) or window
        return self.last.tokens + side + (request.max_tokens or _USUAL_SIDE_OUTPUT) >= window

    def _has_unsaved(self, least: int) -> bool:
        last = self.last
        if self._left or not (last and self._saves_by_itself and self.shelf.server.has_files):
            return False
        labels = filter(None, map(self.shelf.label, (self.session, base_key(last))))
        saved = [label.tokens for label in labels if not last.change_from(label.shape)]
        return last.tokens - max(saved, default=0) >= least

    async def _save_if(self, least: int) -> None:
        try:
            if self.last and self._has_unsaved(least) and await self.holds():
                async with asyncio.timeout(_SAVE_SECONDS):
                    await self.shelf.save(self.session, self.last)
        except NoSlotFilesError:
            return
        except FAILURES as error:
            self._saves_by_itself = False
            why = str(error) or "The server took too long."
            self._emit(Notice(content=f"The prompt cache will not be saved. {why}"))
