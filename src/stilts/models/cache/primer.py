"""Keeps the fixed start of each side question on disk, so that a model reads it only once.

A playbook's questions are mostly examples, and a server that has idled out has lost them all.
"""

from contextlib import suppress
from dataclasses import replace

from stilts.core.errors import ModelError
from stilts.core.events import Emit
from stilts.core.model import Request, Slot
from stilts.models.cache.keeper import FAILURES
from stilts.models.cache.server import Stamp
from stilts.models.cache.shape import Shape, digest
from stilts.models.cache.shelf import Shelf
from stilts.models.cache.tokens import tokens_before_the_user
from stilts.models.llama import LlamaModel

_LEAST_TOKENS = 64


class Primer:
    def __init__(self, model: LlamaModel, shelf: Shelf, session: str, emit: Emit) -> None:
        self._model = model
        self._shelf = shelf
        self._session = session
        self._emit = emit
        self._last: Shape | None = None
        """The start of the question that was last answered."""
        self._task: int | None = None
        """The server's number for that answer."""
        self._saves = True

    async def prime(self, request: Request) -> int:
        """Put the request's fixed start in the side slot. Gives the tokens that had to be read."""
        if not (start := self._start_of(request)):
            return 0
        server, shape = self._shelf.server, Shape.of(start, self._model)
        with suppress(*FAILURES):
            async with server.alone(Slot.SIDE):
                stamp = await server.stamp(Slot.SIDE) or Stamp()
                is_ours = not stamp.is_empty and stamp.task == self._task
                if is_ours and shape == self._last:
                    return 0  # The slot may hold more of this request than the file does.
                tokens = await tokens_before_the_user(self._model, start)
                if len(tokens) >= _LEAST_TOKENS:
                    return await self._load(
                        tokens, shape, displaces=not (is_ours or stamp.is_empty)
                    )
        return 0

    async def answered(self, request: Request) -> None:
        if start := self._start_of(request):
            with suppress(*FAILURES):
                stamp = await self._shelf.server.stamp(Slot.SIDE) or Stamp()
                self._last, self._task = Shape.of(start, self._model), stamp.task

    def _start_of(self, request: Request) -> Request | None:
        able = self._model.capabilities
        # Another server's files cannot be deleted, and a lone slot is the conversation's.
        can_keep = self._shelf.local and self._shelf.files.cap > 0 and able.slots > 1
        if not (can_keep and request.fixed) or request.lane % able.parallel:
            return None
        return replace(request, messages=request.messages[: request.fixed], prefill="")

    async def _load(self, tokens: list[int], shape: Shape, *, displaces: bool) -> int:
        # By its tokens, because some templates write today's date.
        key = f"question-{digest(shape.model, tokens)}"
        if label := self._shelf.label(key):
            if displaces:
                # It may be a child agent's conversation. A prompt makes the server set that aside
                # in memory, where a restore would only overwrite it.
                await self._shelf.server.fill(tokens[:1], Slot.SIDE, lambda progress: None)
            with suppress(ModelError):
                await self._shelf.restore(label, Slot.SIDE)
                return 0
        if not self._saves:
            return 0
        # Read alone, so that no word of the user's gets into a file that outlives the session.
        read = await self._shelf.server.fill(tokens, Slot.SIDE, self._emit)
        self._saves = await self._saved(key, shape.model_copy(update={"prompt": len(tokens)}))
        return read

    async def _saved(self, key: str, shape: Shape) -> bool:
        with suppress(*FAILURES):
            label = await self._shelf.save(key, shape, Slot.SIDE, spared=self._session)
            if label.tokens <= shape.prompt:
                return True
            self._shelf.discard(key)
        return False
