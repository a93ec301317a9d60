"""Moving a conversation between the local models, unless the user has named one."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from stilts.core.errors import ModelError
from stilts.core.events import ModelEntry, Notice
from stilts.core.model import Model
from stilts.models.routing.choice import ModelChoice
from stilts.models.routing.demand import Demand
from stilts.models.routing.opener import Opened, Opener

if TYPE_CHECKING:
    from stilts.models.routing.ranking import Ranking

_FRESH_SECONDS = 300


class Conversation(Protocol):
    routes: bool
    opener: Opener
    opened: Opened | None

    async def change(self, choice: ModelChoice, *, routed: bool) -> None: ...


class Router:
    def __init__(self, conversation: Conversation, earlier: str = "") -> None:
        """`earlier` is the model that a resumed session last used."""
        self._conversation = conversation
        self._opener = conversation.opener
        self._settings = conversation.opener.sources.routing
        self._earlier = earlier
        self._ranking: Ranking | None = None
        self._ranked_at = 0.0
        self._others: dict[str, Model] = {}

    @property
    def routes(self) -> bool:
        return self._conversation.routes

    async def route(self, demand: Demand) -> None:
        from stilts.models.routing.picking import candidates

        before = self._current
        ranked = candidates(await self._ranked(), demand, before)
        if not await self._change_to_first(ranked):
            raise ModelError("No local model could be loaded. `stilts doctor` may say why.")
        if self._current != before:
            self._notify(f"Routed to {self._current}.")

    async def escalate(self, demand: Demand) -> bool:
        """Change to a larger model, and say whether there was one."""
        if not self._settings.escalate:
            return False
        failed = self._current
        if changed := await self._change_to_first(
            (await self._ranked()).larger_than(failed, demand)
        ):
            self._notify(f"A check failed with {failed}. Starting over with {self._current}.")
        return changed

    async def helper(self) -> Model | None:
        """The model for side jobs, if one is set."""
        return await self.other(self._settings.helper) if self._settings.helper else None

    async def other(self, name: str) -> Model:
        """A model beside the conversation's. It is never a cloud model."""
        if name not in self._others:
            # Ollama's models are on the usual server. Others can only be on the session's.
            url = self._opener.sources.url if name.startswith(("llama:", "openai:")) else ""
            self._others[name] = (await self._opener.open(ModelChoice(name, url))).model
        return self._others[name]

    async def aclose(self) -> None:
        for model in self._others.values():
            await model.aclose()

    @property
    def _current(self) -> str:
        """As the inventory names it. A model elsewhere is not its local namesake."""
        if not (opened := self._conversation.opened):
            return self._earlier
        return opened.model.name if opened.location == "local" else ""

    async def _ranked(self) -> "Ranking":
        from stilts.models.routing.picking import local_ranking

        if not self._ranking or time.monotonic() - self._ranked_at > _FRESH_SECONDS:
            self._ranking = await local_ranking(self._opener.sources)
            self._ranked_at = time.monotonic()
        return self._ranking

    async def _change_to_first(self, ranked: Sequence[ModelEntry]) -> bool:
        for entry in ranked:
            if self._conversation.opened and entry.name == self._current:
                return True
            self._ranking = None  # What is loaded, and so what fits, is about to change.
            try:
                await self._conversation.change(ModelChoice(entry.name, entry.url), routed=True)
            except ModelError as error:
                self._notify(f"Passing over {entry.name}. {error}")
            else:
                return True
        return False

    def _notify(self, text: str) -> None:
        self._opener.emit(Notice(content=text))
