"""A model that looks after one session's prompt cache."""

from collections.abc import AsyncGenerator, Awaitable
from contextlib import aclosing
from dataclasses import replace

from stilts.core.errors import ModelError
from stilts.core.events import CacheMiss, Emit, MissReason, Notice
from stilts.core.model import Capabilities, Delta, Model, Prefilling, Reply, Request, Slot, Usage
from stilts.models.cache import control
from stilts.models.cache.keeper import FAILURES, Found, Keeper
from stilts.models.cache.primer import Primer
from stilts.models.cache.shape import Shape
from stilts.models.cache.tokens import shared_tokens
from stilts.models.llama import LlamaModel

# The end of a prompt may be tokenised anew, and other servers cache in whole blocks.
_SLACK = 32
_BLOCK_SLACK = 256

_WHY: dict[MissReason, str] = {
    "model_changed": "the model or its window changed",
    "tools_changed": "the tools changed",
    "system_changed": "the system prompt changed",
    "history_rewritten": "the history was rewritten",
    "thinking_changed": "the thinking setting changed",
    "server_restarted": "the server was restarted",
    "displaced": "another prompt displaced this one",
    "template": "the template rendered earlier turns differently",
    "cannot_rewind": "the model cannot rewind its cache",
    "restore_unused": "the server did not reuse the restored cache",
}


class WatchedModel:
    """Reports misses, as far as a server without slots lets them be seen."""

    def __init__(self, model: Model, emit: Emit) -> None:
        self._model = model
        self._emit = emit
        self._last: Shape | None = None
        self._reports_reuse = False

    @property
    def name(self) -> str:
        return self._model.name

    @property
    def capabilities(self) -> Capabilities:
        return self._model.capabilities

    async def count(self, request: Request) -> int | None:
        return await self._model.count(request)

    async def aclose(self) -> None:
        await self._model.aclose()

    async def stream(self, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        async with aclosing(self._model.stream(request)) as items:
            async for item in items:
                if isinstance(item, Reply) and request.slot is Slot.MAIN:
                    self._compare(Shape.of(request, self._model), item.usage)
                yield item

    def _compare(self, shape: Shape, usage: Usage) -> None:
        last, self._last = self._last, _read(shape, usage)
        # Many servers say nothing of their cache, which is not the same as missing it.
        self._reports_reuse |= usage.cached_tokens > 0
        if last and self._reports_reuse and _falls_short(usage, last, _BLOCK_SLACK):
            self._report(shape.change_from(last) or "displaced", usage)

    def _report(self, reason: MissReason, usage: Usage) -> None:
        cached, total = usage.cached_tokens, usage.prompt_tokens
        self._emit(CacheMiss(reason=reason, content=_WHY[reason], cached=cached, total=total))


class CachedModel(WatchedModel):
    """A llama-server, whose slots are also saved and restored. It is a `SlotControl`."""

    def __init__(self, model: LlamaModel, keeper: Keeper, emit: Emit) -> None:
        super().__init__(model, emit)
        self._llama = model
        self._keeper = keeper
        self._primer = Primer(model, keeper.shelf, keeper.session, emit)

    async def stream(self, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        items = self._main(request) if request.slot is Slot.MAIN else self._side(request)
        async with aclosing(items):
            async for item in items:
                yield item

    async def aclose(self) -> None:
        try:
            await self._keeper.close()
        finally:
            await super().aclose()

    async def slot_status(self) -> str:
        return await _line(control.status(self._llama, self._keeper))

    async def warm_base(self, base: Request) -> str:
        return await _line(control.warm_base(self._llama, self._keeper, base, self._emit))

    async def save_slot(self) -> str:
        return await _line(control.save(self._keeper))

    async def restore_slot(self) -> str:
        return await _line(control.restore(self._keeper))

    async def erase_slot(self) -> str:
        return await _line(control.erase(self._keeper))

    async def _side(self, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        await self._keeper.before_side(request)
        # What was read in advance is a cost of this request, though the server calls it cached.
        primed = await self._primer.prime(request)
        async with aclosing(self._llama.stream(request)) as items:
            async for item in items:
                if isinstance(item, Reply):
                    await self._primer.answered(request)
                    cached = max(item.usage.cached_tokens - primed, 0)
                    yield replace(item, usage=replace(item.usage, cached_tokens=cached))
                else:
                    yield item

    async def _main(self, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        keeper, shape = self._keeper, Shape.of(request, self._llama)
        found, judged = await keeper.before_main(shape), False
        async with aclosing(self._llama.stream(request)) as items:
            async for item in items:
                if isinstance(item, Prefilling):
                    usage = Usage(item.total, item.cached)
                    read = Usage(item.processed)
                elif isinstance(item, Reply):
                    usage = read = item.usage
                else:
                    yield item
                    continue
                last = keeper.last
                keeper.reading(_read(shape, read))
                if not judged and usage.prompt_tokens:  # Early, to explain the wait that follows.
                    judged = True
                    await self._judge(request, shape, last, found, usage)
                if isinstance(item, Reply):
                    await keeper.after_main(answered=not item.message.calls)
                yield item

    async def _judge(
        self, request: Request, shape: Shape, last: Shape | None, found: Found, usage: Usage
    ) -> None:
        label, unused = found.restored, False
        if label and not shape.change_from(label.shape) and _falls_short(usage, label.shape):
            usable = await self._shared(request, shape, label.shape)
            if unused := usage.cached_tokens < usable // 2:
                self._keeper.distrust(label)
        if last and _falls_short(usage, last):
            reason = "restore_unused" if unused else await self._why(request, shape, last, found)
            self._report(reason, usage)
        elif unused:
            self._emit(Notice(content="The saved cache was not reused, and is discarded."))

    async def _why(self, request: Request, shape: Shape, last: Shape, found: Found) -> MissReason:
        if change := shape.change_from(last):
            return change
        made_good = found.restored and found.restored.shape.prompt >= last.prompt
        if found.lost and not made_good:
            return found.lost
        if await self._shared(request, shape, last) < last.prompt - _SLACK:
            return "template"
        # Without a view of the slot, the likelier cause is that someone else used it.
        return "cannot_rewind" if found.is_sure else "displaced"

    async def _shared(self, request: Request, shape: Shape, earlier: Shape) -> int:
        """The tokens that a request has in common with an earlier one that it extends."""
        if not earlier.turns:
            return earlier.prompt
        end = len(request.messages) - len(shape.turns) + len(earlier.turns)
        shorter = replace(request, messages=request.messages[:end], prefill="")
        try:
            return len(await shared_tokens(self._llama, request, shorter))
        except FAILURES:
            return earlier.prompt


def _read(shape: Shape, usage: Usage) -> Shape:
    return shape.model_copy(update={"prompt": usage.prompt_tokens, "output": usage.output_tokens})


def _falls_short(usage: Usage, earlier: Shape, slack: int = _SLACK) -> bool:
    return usage.cached_tokens < min(earlier.prompt, usage.prompt_tokens) - slack


async def _line(command: Awaitable[str]) -> str:
    try:
        return await command
    except OSError as error:
        raise ModelError(f"Cannot use the slot files: {error}.") from None
