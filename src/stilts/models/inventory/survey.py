"""Taking stock of every source at once. Nothing is started, loaded or downloaded."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass
from typing import get_args

from stilts.core.errors import ModelError, StiltsError
from stilts.core.events import Location, ModelEntry, ModelsListed
from stilts.models.inventory.files import installed_models
from stilts.models.inventory.ollama import ollama_models
from stilts.models.inventory.servers import as_ollama_url, host_of, served_models
from stilts.models.inventory.sources import Sources
from stilts.runtime.defaults import suggestions
from stilts.runtime.machine import this_machine


@dataclass(frozen=True)
class Inventory:
    models: list[ModelEntry]
    """Local ones first, then cloud, then remote."""
    problems: list[str]
    """A line for each source that could not be read."""


async def survey(sources: Sources, *, offline: bool = False) -> Inventory:
    """`offline`: no other machine is asked anything, by Stilts or by Ollama on its behalf."""
    problems: list[str] = []

    async def read(source: Awaitable[list[ModelEntry]]) -> list[ModelEntry]:
        try:
            return await source
        except (StiltsError, OSError) as error:
            problems.append(str(error))
            return []

    found = await asyncio.gather(
        read(installed_models(sources)),
        read(ollama_models(sources, "", offline=offline)),
        read(_usual_llama_server(sources.routing.llama_url, offline)),
        read(_named_server(sources, offline)),
    )
    distinct: dict[tuple[str, str], ModelEntry] = {}
    for entry in (entry for entries in found for entry in entries):
        distinct.setdefault((entry.name, entry.destination), marked(entry, sources))
    models = sorted(distinct.values(), key=lambda entry: get_args(Location).index(entry.location))
    return Inventory(models, problems)


async def listing(sources: Sources, pinned: str, *, offline: bool = False) -> ModelsListed:
    """What a model picker shows. An `offline` one holds only models that are known to be local."""
    inventory = await survey(sources, offline=offline)
    return ModelsListed(
        models=[entry for entry in inventory.models if entry.location == "local" or not offline],
        problems=inventory.problems,
        suggested=suggestions(this_machine()),
        pinned=pinned,
    )


def marked(entry: ModelEntry, sources: Sources) -> ModelEntry:
    return entry.model_copy(update={"manual_only": sources.routing.is_manual_only(entry.name)})


async def _usual_llama_server(url: str, offline: bool) -> list[ModelEntry]:
    """Whatever listens there may be some other program, so it gets no key and is no problem."""
    if url and not (offline and host_of("llama", url)):
        with suppress(ModelError):
            return await served_models("llama", url, with_key=False)
    return []


async def _named_server(sources: Sources, offline: bool) -> list[ModelEntry]:
    """The narrowest API is tried first, since each kind of server also imitates the later ones."""
    if not (url := sources.url) or (offline and host_of("llama", url)):
        return []
    with suppress(StiltsError):
        return await served_models("llama", url)
    with suppress(StiltsError):
        return await ollama_models(sources, as_ollama_url(url), offline=offline)
    return await served_models("openai", url)
