"""An Ollama server's models as entries of the inventory."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from stilts.core.errors import ModelError
from stilts.core.events import Location, ModelEntry
from stilts.models.connection import UnreachableError
from stilts.models.inventory.admission import is_same, refusal_for_listed
from stilts.models.inventory.files import CANNOT_CHAT
from stilts.models.inventory.manifests import stored_models
from stilts.models.inventory.sources import PATIENCE_SECONDS, Sources, elsewhere
from stilts.models.ollama.client import OllamaClient
from stilts.models.ollama.entries import Listed, Running, Shown, is_cloud_host
from stilts.runtime.ollama.address import CLOUD_HOST
from stilts.runtime.ollama.process import find_program

_SCALES = {"K": 1e3, "M": 1e6, "B": 1e9, "T": 1e12}
_SHOWN_AT_ONCE = 4


def reference_to(name: str) -> str:
    return f"ollama:{name.removesuffix(':latest')}"


async def ollama_models(sources: Sources, url: str, *, offline: bool) -> list[ModelEntry]:
    """An empty `url` is the usual server, which is not started. `offline` asks no other machine."""
    client = OllamaClient(url, sources.home, sources.ollama)
    if offline and elsewhere(client.url):
        return []
    try:
        server = await _Server.asked(client, url, sources)
    except UnreachableError:
        if url or elsewhere(client.url):
            raise
        can_start = find_program(sources.ollama.program)
        return await asyncio.to_thread(stored_models, sources) if can_start else []
    turns = asyncio.Semaphore(_SHOWN_AT_ONCE)

    async def described(listed: Listed) -> ModelEntry:
        if listed.remote_host and not is_cloud_host(listed.remote_host):
            return server.entry(listed, Shown(listed.name))
        if listed.remote_host and offline:  # Its window was not asked for, which is no fault.
            return server.entry(listed, Shown(listed.name)).model_copy(update={"unavailable": ""})
        try:
            async with turns, asyncio.timeout(PATIENCE_SECONDS):
                return server.entry(listed, await client.show(listed.name))
        except (ModelError, TimeoutError) as error:
            why = str(error) or "Ollama took too long to describe it."
            return server.entry(listed, Shown(listed.name)).model_copy(update={"unavailable": why})

    return list(await asyncio.gather(*map(described, server.listed)))


async def ollama_model(name: str, sources: Sources, url: str) -> ModelEntry:
    client = OllamaClient(url, sources.home, sources.ollama)
    try:
        server = await _Server.asked(client, url, sources)
    except UnreachableError:
        for entry in await ollama_models(sources, url, offline=True):
            if is_same(entry.name, reference_to(name)):
                return entry
        raise
    unlisted = Listed(name)  # A cloud model need not have been pulled.
    listed = next((each for each in server.listed if is_same(each.name, name)), unlisted)
    return server.entry(listed, await client.show(name))


@dataclass(frozen=True)
class _Server:
    sources: Sources
    url: str
    """As the user named it, so empty for the usual server."""
    host: str
    """Empty if it is on this machine."""
    listed: Sequence[Listed]
    running: Sequence[Running]

    @classmethod
    async def asked(cls, client: OllamaClient, url: str, sources: Sources) -> Self:
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                listed = await client.tags()
                running = [] if is_cloud_host(client.url) else await client.running()
        except TimeoutError:
            raise ModelError(f"Ollama at {client.url} does not answer. Restart it.") from None
        return cls(sources, url, elsewhere(client.url), listed, running)

    def entry(self, listed: Listed, shown: Shown) -> ModelEntry:
        relay, loaded = listed.remote_host or shown.remote_host, self._loaded(listed)
        location: Location = "remote" if relay or self.host else "local"
        if is_cloud_host(relay):
            location = "cloud"
        refusal = (
            "" if self.host else refusal_for_listed(listed, self.running, self.sources.runtime)
        )
        return ModelEntry(
            name=reference_to(listed.name),
            server="ollama",
            url=self.url,
            location=location,
            destination=CLOUD_HOST if location == "cloud" else relay or self.host,
            capabilities=tuple(sorted(shown.capabilities)),
            architecture=shown.family,
            parameters=_count(shown.parameter_size or listed.parameter_size),
            quant=shown.quant or listed.quant,
            size=0 if relay else listed.size,
            context_window=shown.context_window,
            running=loaded is not None,
            memory=loaded.size if loaded else 0,
            unavailable=_fault(relay, shown) or refusal,
        )

    def _loaded(self, listed: Listed) -> Running | None:
        return next((model for model in self.running if is_same(model.name, listed.name)), None)


def _fault(relay: str, shown: Shown) -> str:
    if relay and not is_cloud_host(relay):
        return "Ollama relays it to another host. To use that server, name it with --url."
    if shown.capabilities and "completion" not in shown.capabilities:
        return CANNOT_CHAT
    if relay and not shown.context_window:
        return "Its context window is not known."
    return ""


def _count(text: str) -> int:
    """Ollama writes 134.52M or 4.0B, and for some cloud models a bare number."""
    found = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?)([KMBT]?)", text.upper())
    return round(float(found[1]) * _SCALES.get(found[2], 1)) if found else 0
