"""The models, as a command outside any session sees them."""

from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from stilts.app.config import load_config
from stilts.app.connection import choose_model, open_choice, sources_of
from stilts.app.home import home
from stilts.app.settings import Config
from stilts.core.errors import UsageError
from stilts.core.events import Emit
from stilts.core.model import Model
from stilts.models.inventory.sources import Sources
from stilts.models.probe import Profile, probe
from stilts.models.reference import parse_reference
from stilts.models.routing.choice import ModelChoice, pin
from stilts.store.sessions import Store

if TYPE_CHECKING:
    from stilts.agent.reviewing.exam import Marks


@dataclass(frozen=True)
class Stock:
    config: Config
    store: Store
    choice: ModelChoice

    @property
    def sources(self) -> Sources:
        return sources_of(self.config, self.choice.url or self.config.url)

    async def probe(self, emit: Emit) -> Profile:
        async with aclosing(await self._open(emit)) as model:
            profile = await probe(model, emit)
        profile.save(home())
        return profile

    async def examine(self, emit: Emit, *, whole: bool) -> "Marks":
        from stilts.agent.reviewing.exam import examine

        async with aclosing(await self._open(emit)) as model:
            marks = await examine(model, emit, self.config.permissions.review_seconds, whole=whole)
        marks.save(home())
        return marks

    async def pin(self) -> str:
        """Gives a line that says what new sessions will use."""
        from stilts.models.routing.picking import pinnable

        choice = await pinnable(self.choice, self.sources)
        return pin(self.store, choice, load_config(Path.cwd()).sources.get("model", ""))

    async def _open(self, emit: Emit) -> Model:
        if not self.choice.model or self.choice.is_auto:
            raise UsageError("Name the model to probe. `stilts models list` shows those installed.")
        return await open_choice(self.choice, self.config, emit)


@contextmanager
def open_stock(model: str | None, url: str | None) -> Iterator[Stock]:
    """With no `model`, the choice is the one that a new session would make."""
    if model is not None:
        parse_reference(model)  # An empty name must not stand for the last model.
    loaded = load_config(Path.cwd(), {"model": model, "url": url})
    with Store(home()) as store:
        yield Stock(loaded.config, store, choose_model(loaded, None, store))
