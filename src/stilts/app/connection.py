"""Which model a session uses, opening it when it is first needed, and changing it."""

import asyncio
from dataclasses import replace
from functools import partial

from stilts.agent.events import EventBus
from stilts.app.config import Loaded
from stilts.app.home import home
from stilts.app.plugins import load_plugins
from stilts.app.settings import Config
from stilts.app.slots import with_cache
from stilts.core.adapter import Adapter
from stilts.core.events import Emit, ModelSelected
from stilts.core.model import Model
from stilts.models.inventory.sources import Sources
from stilts.models.routing.choice import AUTO, ModelChoice, last, pinned, record
from stilts.models.routing.opener import Opened, Opener
from stilts.safety.approvals import Consents
from stilts.store.sessions import SessionInfo, Store

__all__ = ["Connection", "ModelChoice", "choose_model", "open_choice", "sources_of"]


def choose_model(loaded: Loaded, session: SessionInfo | None, store: Store) -> ModelChoice:
    """A flag or variable, then the session's own model, a config file's, the pin, and the last."""
    config = loaded.config

    def resumed(earlier: ModelChoice) -> ModelChoice:
        if loaded.is_explicit("url"):
            return replace(earlier, url=config.url)
        # With no URL, an Ollama model was chosen on the usual server, and it stays there.
        return earlier if earlier.url or earlier.is_ollama else replace(earlier, url=config.url)

    if session and session.model and not loaded.is_explicit("model"):
        return resumed(ModelChoice(session.model, session.url))
    remembered = [choice for choice in (pinned(store), last(store)) if choice.model]
    if not config.model:
        return resumed(remembered[0] if remembered else ModelChoice("", ""))
    named = ModelChoice(config.model, config.url, named=True)
    if named.url or named.is_ollama:  # The same Ollama model may be both here and elsewhere.
        return named
    return replace(named, url=next((c.url for c in remembered if c.model == named.model), ""))


def sources_of(config: Config, url: str) -> Sources:
    def adapters() -> dict[str, Adapter]:
        return load_plugins().adapters if config.extensions.enabled else {}

    return Sources(
        home(), config.context_window, config.runtime, config.ollama, config.routing, url, adapters
    )


async def open_choice(choice: ModelChoice, config: Config, emit: Emit) -> Model:
    """For use outside a conversation, where there is no consent to a cloud model."""
    opener = Opener(sources_of(config, choice.url), config.sampling, emit)
    return (await opener.open(choice)).model


class Connection:
    def __init__(
        self,
        choice: ModelChoice,
        config: Config,
        session: SessionInfo,
        store: Store,
        events: EventBus,
        consents: Consents,
        *,
        resumable: bool = True,
        lane: int = 0,
    ) -> None:
        """A session that is not `resumable` does not save its cache for later."""
        self.choice = choice
        self.config = config
        self.routes = choice.is_auto
        self.opener = Opener(sources_of(config, choice.url), config.sampling, events.emit)
        self.opened: Opened | None = None
        self._session = session
        self._store = store
        self._events = events
        self._consents = consents
        self._with_cache = partial(with_cache, resumable=resumable, lane=lane)
        self._changing = asyncio.Lock()

    async def model(self) -> Model:
        async with self._changing:
            return (self.opened or await self._open(self.choice)).model

    async def change(self, choice: ModelChoice, *, routed: bool) -> None:
        """If the new model cannot be opened, the old one stays."""
        async with self._changing:
            await self._open(choice, routed=routed)

    def start_routing(self) -> None:
        self.routes = True
        self.choice = self.choice if self.opened else replace(self.choice, model=AUTO)
        record(self._store, self._session, self.choice, routed=True)

    async def aclose(self) -> None:
        if self.opened:
            await self.opened.model.aclose()

    async def _open(self, choice: ModelChoice, *, routed: bool = False) -> Opened:
        routed |= choice.is_auto
        opened = await self.opener.open(choice, None if routed else self._consents)
        # The old keeper leaves its trail first, from which the new one explains the cache's miss.
        await self.aclose()
        emit, session = self._events.emit, self._session
        model = self._with_cache(opened.model, self.config, session.id, emit)
        self.opened, self.choice, self.routes = replace(opened, model=model), opened.choice, routed
        record(self._store, session, self.choice, routed=routed)
        self._events.common["model"] = model.name
        emit(
            ModelSelected(
                location=opened.location,
                destination=opened.destination,
                context_window=model.capabilities.context_window,
                routed=routed,
            )
        )
        return self.opened
