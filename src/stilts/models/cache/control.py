"""The `slot` commands, for a llama-server."""

from contextlib import suppress

from stilts.core.errors import ModelError
from stilts.core.events import Emit
from stilts.core.model import Request, Slot
from stilts.models.cache.keeper import FAILURES, Keeper
from stilts.models.cache.server import Stamp
from stilts.models.cache.shape import Shape
from stilts.models.cache.shelf import Label, base_key
from stilts.models.cache.tokens import tokens_before_the_user
from stilts.models.llama import LlamaModel
from stilts.runtime.machine import size_text

_WARMED = "warmed"
"""The note of how `warm_base` left the slot."""


async def status(model: LlamaModel, keeper: Keeper) -> str:
    shelf, able = keeper.shelf, model.capabilities
    stamp = await shelf.server.stamp()
    if keeper.last and await keeper.holds():
        tokens = (stamp and stamp.tokens) or keeper.last.tokens
        held = f"holds this session ({tokens:,} of {able.context_window:,} tokens)"
    elif stamp is None:
        held = "is not shown by the server"
    elif stamp.task is None:
        held = "has served no request yet"
    elif stamp == shelf.files.read(_WARMED, Stamp):
        held = "holds the fixed prompt"
    else:
        held = "is empty" if stamp.is_empty else "holds another prompt"
    own = shelf.label(keeper.session)
    saved = f"Saved for this session: {_amount(own) if own else 'nothing'}."
    disk = f" Slot files take {size_text(shelf.files.used())} of {size_text(shelf.files.cap)}."
    return f"The main slot (1 of {able.slots}) {held}. {saved}{disk if shelf.local else ''}"


async def warm_base(model: LlamaModel, keeper: Keeper, base: Request, emit: Emit) -> str:
    if not (tokens := await tokens_before_the_user(model, base)):
        raise ModelError("The model's template leaves no fixed prompt to cache.")
    await keeper.make_way()
    async with keeper.shelf.server.alone(Slot.MAIN):
        await keeper.shelf.server.fill(tokens, Slot.MAIN, emit)
    with suppress(*FAILURES):
        if stamp := await keeper.shelf.server.stamp():
            keeper.shelf.files.write(_WARMED, stamp)
    shape = Shape.of(base, model).model_copy(update={"prompt": len(tokens)})
    try:
        label = await keeper.shelf.save(base_key(shape), shape)
    except ModelError as error:
        return f"Cached the fixed prompt ({len(tokens):,} tokens), but did not save it. {error}"
    return f"Cached and saved the fixed prompt: {_amount(label)}."


async def save(keeper: Keeper) -> str:
    return f"Saved {_amount(await keeper.save())}."


async def restore(keeper: Keeper) -> str:
    return f"Restored {_amount(await keeper.restore())}."


async def erase(keeper: Keeper) -> str:
    keeper.forget()
    tokens = await keeper.shelf.server.erase(Slot.MAIN)
    return f"Erased {tokens:,} tokens from the main slot. This session has no saved cache now."


def _amount(label: Label) -> str:
    return f"{label.tokens:,} tokens, {size_text(label.size)}"
