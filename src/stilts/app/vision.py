"""Putting a question about an image to a model that can see."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing

from stilts.app.config import Loaded
from stilts.app.connection import ModelChoice, choose_model, open_choice, sources_of
from stilts.app.home import home
from stilts.app.settings import Config
from stilts.core.errors import ModelError, ToolError
from stilts.core.events import Emit, Notice, Progress
from stilts.core.messages import Image, Message, Text
from stilts.core.model import Model, Reply, Request, Slot
from stilts.models.routing.demand import Demand
from stilts.store.log import Log
from stilts.store.sessions import Store

Look = Callable[[bytes, str], Awaitable[str]]
"""Takes an image file's bytes and a question. It raises `ToolError` if there is no answer."""

_MOST_TOKENS = 1500
_OFFER = "OCR can still read any text in the image: use ocr in place of vision."


def looker(config: Config, emit: Emit, log: Log | None = None) -> Look:
    """It asks `routing.vision`, or else the model of the session whose `log` this is."""

    async def look(data: bytes, question: str) -> str:
        from stilts.models.images import image_part

        image = await asyncio.to_thread(image_part, data)
        try:
            choice = await _chosen(config, log)
            async with aclosing(await open_choice(choice, config, emit)) as model:
                if not model.capabilities.vision:
                    raise ModelError(_why_blind(model.name, await _seeing_models(config)))
                return await _ask(model, image, question, emit)
        except ModelError as error:
            raise ToolError(f"{error} {_OFFER}") from error

    return look


async def _chosen(config: Config, log: Log | None) -> ModelChoice:
    choice = ModelChoice(config.routing.vision, "")
    if log and not choice.model:
        choice = ModelChoice(*log.model)
    if not choice.model:
        with Store(home()) as store:
            choice = choose_model(Loaded(config, {}), None, store)
    if choice.model and not choice.is_auto:
        return choice
    if seeing := await _seeing_models(config):
        return seeing[0]
    raise ModelError("No model on this machine can see images. Pull a vision model.")


async def _seeing_models(config: Config) -> list[ModelChoice]:
    """Those on this machine, the best first."""
    from stilts.models.routing.picking import local_ranking

    ranked = (await local_ranking(sources_of(config, ""))).best_first(Demand(tools=False))
    return [ModelChoice(e.name, e.url) for e in ranked if "vision" in e.capabilities]


def _why_blind(name: str, seeing: list[ModelChoice]) -> str:
    if seeing:
        return f"{name} cannot see images. Set routing.vision to one that can: {seeing[0].model}."
    return f"{name} cannot see images. Pull a model that can, and name it in routing.vision."


async def _ask(model: Model, image: Image, question: str, emit: Emit) -> str:
    emit(Progress(content=f"{model.name} is looking at an image"))
    message = Message(role="user", parts=(image, Text(text=question)))
    request = Request([message], think="off", max_tokens=_MOST_TOKENS, slot=Slot.SIDE)
    async with aclosing(model.stream(request)) as items:
        [reply] = [item async for item in items if isinstance(item, Reply)]
    if not (text := reply.message.text.strip()):
        raise ModelError(f"{model.name} said nothing about the image.")
    if reply.cut_off:
        emit(Notice(content=f"What {model.name} said about an image was cut short."))
    return text
