"""Listing, pulling and unloading models."""

import asyncio
from collections.abc import AsyncIterator

from fastapi import APIRouter
from pydantic import Field
from starlette.responses import Response

from stilts.app.chats.desk import Desk
from stilts.app.chats.options import Strict
from stilts.app.connection import sources_of
from stilts.core.errors import StiltsError
from stilts.core.events import CommandFinished, Event, ModelEntry, ModelsListed, Wire
from stilts.frontends.web.routes.common import STREAM, Chats, stream
from stilts.models.inventory import survey, upkeep
from stilts.models.inventory.sources import Sources
from stilts.models.reference import parse_reference, prefix_of
from stilts.models.routing.choice import pinned

router = APIRouter(prefix="/models", tags=["models"])


class Named(Strict):
    model: str = Field(default="", max_length=500)


class Running(Wire):
    models: list[ModelEntry]
    problems: list[str]


class Unloaded(Wire):
    unloaded: list[str]


@router.get("")
async def inventory(desk: Chats) -> ModelsListed:
    """Every model within reach. A server that is down is among the `problems`."""
    return await survey.listing(_sources(desk), pinned(desk.store).model)


@router.get("/running")
async def running(desk: Chats) -> Running:
    found = await survey.survey(_sources(desk))
    return Running(models=[each for each in found.models if each.running], problems=found.problems)


@router.post("/unload")
async def unload(desk: Chats, body: Named) -> Unloaded:
    """Free one model's memory or, with no name, that of every local model."""
    sources = _sources(desk, named_server=prefix_of(body.model) != "ollama")
    return Unloaded(unloaded=await upkeep.unload(body.model, sources))


@router.post("/pull", **STREAM)
async def pull(desk: Chats, body: Named) -> Response:
    """Download a model: `progress` events, then `command_finished`. Hanging up pauses it."""
    parse_reference(body.model)
    return stream(_pulling(body.model, _sources(desk, named_server=False)))


async def _pulling(model: str, sources: Sources) -> AsyncIterator[str]:
    events = asyncio.Queue[Event]()
    loop = asyncio.get_running_loop()

    def emit(event: Event) -> None:
        loop.call_soon_threadsafe(events.put_nowait, event)

    async def work() -> None:
        try:
            emit(CommandFinished(content=await upkeep.pull(model, sources, emit)))
        except Exception as error:
            known = isinstance(error, StiltsError | OSError)
            emit(CommandFinished(status="failed", content=str(error) if known else repr(error)))

    working, event = asyncio.create_task(work()), None
    try:
        while not isinstance(event, CommandFinished):
            yield (event := await events.get()).to_json()
    finally:
        working.cancel()


def _sources(desk: Desk, *, named_server: bool = True) -> Sources:
    """Only an Ollama's address is of use for a pull, or for one of Ollama's models."""
    config, choice = desk.shared.loaded().config, desk.usual_model()
    return sources_of(config, choice.url if named_server or choice.is_ollama else "")
