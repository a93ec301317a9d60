"""Which model a session uses, and opening it when it is first needed."""

from collections.abc import Mapping
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path

from stilts.app.config import Loaded, load_config
from stilts.app.home import home
from stilts.app.settings import Config
from stilts.app.slots import with_cache
from stilts.core.errors import UsageError
from stilts.core.events import Emit
from stilts.core.model import Model
from stilts.models.opening import open_first_model, open_model
from stilts.models.probe import Profile, probe
from stilts.store.sessions import SessionInfo, Store


@dataclass(frozen=True)
class ModelChoice:
    model: str
    """Empty on a first run."""
    url: str
    named: bool = False
    """The user asked for it, so it becomes the last model."""


def choose_model(loaded: Loaded, session: SessionInfo | None, store: Store) -> ModelChoice:
    """A flag or variable, then the session's own model, then a config file's, then the last."""
    config = loaded.config

    def url_for(usual: str) -> str:
        return config.url if loaded.is_explicit("url") else usual or config.url

    if session and session.model and not loaded.is_explicit("model"):
        return ModelChoice(session.model, url_for(session.url))
    last = ModelChoice(store.remembered("model"), url_for(store.remembered("url")))
    if not config.model:
        return last
    same_as_last = config.model == last.model
    return ModelChoice(config.model, config.url or (last.url if same_as_last else ""), named=True)


def forget_model(store: Store, *references: str) -> None:
    """Stop using a removed model as the last one, or the next command would download it again."""
    if store.remembered("model") in references:
        store.remember("model", "")


class Connection:
    def __init__(
        self,
        choice: ModelChoice,
        config: Config,
        session: SessionInfo,
        store: Store,
        emit: Emit,
        *,
        resumable: bool = True,
    ) -> None:
        """A session that is not `resumable` does not save its cache for later."""
        self._resumable = resumable
        self._choice = choice
        self._config = config
        self._session = session
        self._store = store
        self._emit = emit
        self._model: Model | None = None

    async def model(self) -> Model:
        if self._model is None:
            opened, lasting = await self._open()
            self._model = with_cache(
                opened, self._config, self._session.id, self._emit, resumable=self._resumable
            )
            self._store.set_model(self._session, self._model.name, self._choice.url)
            if lasting:
                self._store.remember("model", self._model.name)
                self._store.remember("url", self._choice.url)
        return self._model

    async def aclose(self) -> None:
        if self._model:
            await self._model.aclose()

    async def _open(self) -> tuple[Model, bool]:
        if self._choice.model:
            return await open_choice(self._choice, self._config, self._emit), self._choice.named
        return await open_first_model(
            home=home(),
            context_window=self._config.context_window,
            runtime=self._config.runtime,
            sampling=self._config.sampling,
            emit=self._emit,
        )


async def probe_choice(flags: Mapping[str, object], emit: Emit) -> Profile:
    """Measure the model that a new session would use, and store its profile."""
    loaded = load_config(Path.cwd(), flags)
    with Store(home()) as store:
        choice = choose_model(loaded, None, store)
    if not choice.model:
        raise UsageError("Name the model to probe. `stilts models list` shows those installed.")
    async with aclosing(await open_choice(choice, loaded.config, emit)) as model:
        profile = await probe(model, emit)
    profile.save(home())
    return profile


async def open_choice(choice: ModelChoice, config: Config, emit: Emit) -> Model:
    return await open_model(
        choice.model,
        url=choice.url,
        home=home(),
        context_window=config.context_window,
        runtime=config.runtime,
        ollama=config.ollama,
        sampling=config.sampling,
        emit=emit,
    )
