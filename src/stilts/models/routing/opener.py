"""Opening a choice of model, once it is known where that runs and that it may be used.

The inventory is imported only where it is needed, so that a named model does not wait for it.
"""

from dataclasses import dataclass, replace

from stilts.core.adapter import Adapter
from stilts.core.errors import ModelError
from stilts.core.events import Emit, Location, Notice
from stilts.core.model import Capabilities, Model
from stilts.models.addresses import full_url, server_endpoint
from stilts.models.inventory.sources import Sources, elsewhere
from stilts.models.opening import open_model
from stilts.models.reference import (
    BareName,
    OllamaReference,
    ServerReference,
    is_cloud_name,
    parse_reference,
)
from stilts.models.routing.choice import ModelChoice
from stilts.models.routing.demand import Demand
from stilts.models.settings import Sampling
from stilts.safety.approvals import Consents


@dataclass(frozen=True)
class Opened:
    model: Model
    choice: ModelChoice
    """The model's full name, and the URL only if it played a part."""
    location: Location
    destination: str


@dataclass(frozen=True)
class Opener:
    sources: Sources
    sampling: Sampling
    emit: Emit

    async def open(self, choice: ModelChoice, consents: Consents | None = None) -> Opened:
        """Without `consents`, a cloud model is refused."""
        choice = await self._settled(choice)
        match parse_reference(choice.model):
            case OllamaReference(name):
                opened = await self._ollama(name, choice, consents)
            case ServerReference() as served:
                opened = await self._served(served, choice, consents)
            case BareName(prefix, name) if adapter := self.sources.adapters().get(prefix.lower()):
                opened = self._plugged(adapter, name, choice)
            case _:
                opened = await self._placed(replace(choice, url=""), self.sources.workers_elsewhere)
        if opened.destination:
            label = f"{opened.model.name} is {opened.location.capitalize()}"
            self.emit(Notice(content=f"{label}: all that it reads goes to {opened.destination}."))
        return opened

    async def _settled(self, choice: ModelChoice) -> ModelChoice:
        """A choice that names one model on one server."""
        sources = replace(self.sources, url=choice.url)
        if choice.is_auto or not choice.model:
            from stilts.models.routing import picking

            if not choice.model:
                return await picking.first_choice(sources, self.emit)
            best = picking.candidates(await picking.local_ranking(sources), Demand())[0]
            return ModelChoice(best.name, best.url)
        match parse_reference(choice.model):
            case BareName(name, quant) if not sources.library.matching(name, quant):
                from stilts.models.inventory.lookup import look_up

                entry = await look_up(choice.model, sources)
                return replace(choice, model=entry.name, url=entry.url)
        return choice

    async def _ollama(self, name: str, choice: ModelChoice, consents: Consents | None) -> Opened:
        from stilts.models.inventory.admission import refusal_for_name
        from stilts.models.ollama.client import OllamaClient
        from stilts.models.ollama.opening import ConsentNeededError

        client = OllamaClient(choice.url, self.sources.home, self.sources.ollama)
        host = elsewhere(client.url)
        try:
            opened = await self._placed(choice, host)
        except ConsentNeededError:
            return await self._in_cloud(replace(choice, model=f"ollama:{name}"), host, consents)
        if not host and (refusal := await refusal_for_name(name, client, self.sources.runtime)):
            raise ModelError(f"Cannot load {opened.model.name}. {refusal}")
        return opened

    async def _served(
        self, served: ServerReference, choice: ModelChoice, consents: Consents | None
    ) -> Opened:
        choice = replace(choice, url=self.sources.url_for(served.kind, choice.url))
        host = elsewhere(server_endpoint(served, choice.url).url)
        # Ollama's imitation of OpenAI's API forwards these too.
        if served.kind == "openai" and is_cloud_name(served.served_name) and not host:
            return await self._in_cloud(choice, host, consents)
        return await self._placed(choice, host)

    def _plugged(self, adapter: Adapter, name: str, choice: ModelChoice) -> Opened:
        from stilts.models.plugged import PluggedModel

        url, able = full_url(choice.url), Capabilities(self.sources.context_window)
        return _at(PluggedModel(adapter, name, url, self.sampling, able), choice, elsewhere(url))

    async def _in_cloud(self, choice: ModelChoice, host: str, consents: Consents | None) -> Opened:
        from stilts.models.ollama.opening import ConsentNeededError
        from stilts.runtime.ollama.address import CLOUD_HOST

        if not consents:
            raise ConsentNeededError(choice.model)
        is_direct = host.rpartition(":")[0] in ("", CLOUD_HOST)
        destination = CLOUD_HOST if is_direct else f"{CLOUD_HOST}, by way of {host}"
        await consents.require(choice.model, destination)
        return Opened(await self._model(choice, cloud=True), choice, "cloud", destination)

    async def _placed(self, choice: ModelChoice, host: str) -> Opened:
        return _at(await self._model(choice), choice, host)

    async def _model(self, choice: ModelChoice, *, cloud: bool = False) -> Model:
        sources = self.sources
        return await open_model(
            choice.model,
            url=choice.url,
            home=sources.home,
            context_window=sources.context_window,
            runtime=sources.runtime,
            ollama=sources.ollama,
            sampling=self.sampling,
            emit=self.emit,
            cloud=cloud,
        )


def _at(model: Model, choice: ModelChoice, host: str) -> Opened:
    return Opened(model, replace(choice, model=model.name), "remote" if host else "local", host)
