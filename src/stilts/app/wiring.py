"""Putting the layers together into a session."""

import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from stilts.agent.attachments.keeping import attach
from stilts.agent.children import Children
from stilts.agent.context.tools import SessionTools
from stilts.agent.context.window import Window
from stilts.agent.events import EventBus
from stilts.agent.reviewing.reviewer import ModelReviewer
from stilts.agent.session import Session
from stilts.agent.settings import AgentProfile, profile_named
from stilts.agent.setup import Options, Setup
from stilts.agent.system import preset_or_text
from stilts.app.config import Loaded, load_config
from stilts.app.connection import Connection, choose_model
from stilts.app.home import home
from stilts.app.settings import Config
from stilts.app.toolbox import idle_rules, open_toolbox
from stilts.core.errors import UsageError
from stilts.core.events import CommandFinished, Emit, Notice
from stilts.core.model import Model
from stilts.models.probe import can_steer
from stilts.models.routing.choice import latest_model
from stilts.models.routing.router import Router
from stilts.safety.approvals import Consents
from stilts.store.sessions import SessionInfo, Store


@dataclass(frozen=True)
class Launch:
    """What a front end's options ask for."""

    directory: Path | None = None
    resume: bool = False
    resume_id: str | None = None
    name: str | None = None
    no_tools: bool = False
    agent: str | None = None
    """The profile to run as."""
    attach: tuple[str, ...] = ()
    asks_consent: bool = False
    """The front end puts `consent_requested` to a person. Otherwise a cloud model is refused."""
    allow_cloud: bool = False
    """Consent to the one model that the `model` flag names."""
    state: Path | None = None
    """Where log, snapshots, index and memory go, if not in the home with settings and models."""
    lane: int = 0
    """Sessions that run at once each take their own, below the model's `parallel`."""


@asynccontextmanager
async def open_session(launch: Launch, sink: Emit, **flags: object) -> AsyncIterator[Session]:
    """A new or resumed session whose events go to `sink`. Flags override settings by name."""
    events = EventBus()
    events.subscribe(sink)
    with Store(launch.state or home()) as store:
        resumed = _resumed(store, launch)
        root = _workspace_root(launch, resumed)
        loaded, profile = _with_profile(root, flags, launch.agent)
        config = loaded.config
        consents = _consents(launch, loaded, events.emit)
        if launch.allow_cloud and not flags.get("model"):
            raise UsageError("--allow-cloud is for one model. Name it with --model.")
        info = resumed or store.create(root)
        if launch.name is not None:
            info = store.rename(info, launch.name)
        choice = choose_model(loaded, info, store)
        resumable = launch.state is None
        connection = Connection(
            choice, config, info, store, events, consents, resumable=resumable, lane=launch.lane
        )
        router = Router(connection, latest_model(store, info))
        options = Options(
            preset_or_text(config.system),
            config.think,
            config.guidance,
            not launch.no_tools,
            config.agent,
            partial(can_steer, home()),
        )
        async with AsyncExitStack() as stack:
            log = stack.enter_context(store.claim(info))
            children = Children(config.agents)
            toolbox = await stack.enter_async_context(
                open_toolbox(root, config, events.emit, launch.state, log, children.delegate)
            )
            toolbox = toolbox.within(profile.tools)
            setup = Setup(log, events, toolbox, options, Window(config.context_window))
            bound = SessionTools(log, launch.state or home(), root)
            slash = partial(_slash, store, bound, connection)
            session = Session(info, setup, connection.model, slash, router, consents, children)
            toolbox.gate.reviewer = _reviewer(session, config)
            toolbox.gate.planning = log.plan.is_proposed
            children.parent = session
            async with aclosing(connection), aclosing(router), aclosing(session):
                session.announce(choice.model)
                warnings = [loaded.warning, *idle_rules(toolbox), *toolbox.history.recover()]
                for warning in filter(None, warnings):
                    events.emit(Notice(content=warning))
                await attach(setup, launch.attach)
                yield session


@asynccontextmanager
async def scratch_session(
    launch: Launch, sink: Emit, flags: Mapping[str, object]
) -> AsyncIterator[Session]:
    """A session whose log, snapshots, index and memory are deleted when it closes."""
    with tempfile.TemporaryDirectory(prefix="stilts-state-") as state:
        async with open_session(replace(launch, state=Path(state)), sink, **flags) as session:
            yield session


async def _slash(
    store: Store, bound: SessionTools, connection: Connection, session: Session, text: str
) -> CommandFinished:
    from stilts.app.slash.command import Call
    from stilts.app.slash.registry import carry_out

    return await carry_out(Call(session, store, bound, connection, text))


def _with_profile(
    root: Path, flags: Mapping[str, object], name: str | None
) -> tuple[Loaded, AgentProfile]:
    """A profile's settings give way to flags alone."""
    loaded = load_config(root, flags)
    if not name:
        return loaded, AgentProfile()
    profile = profile_named(name, loaded.config.agents)
    own = {"model": profile.model, "system": profile.prompt, "agent.max_steps": profile.max_steps}
    unset = {key: value for key, value in own.items() if value and flags.get(key) is None}
    return load_config(root, {**flags, **unset}), profile


def _reviewer(session: Session, config: Config) -> ModelReviewer | None:
    named, seconds = config.permissions.review_model, config.permissions.review_seconds

    async def connect() -> Model:
        if named:
            return await session.router.other(named)
        return await session.router.helper() or await session.model()

    return None if named == "off" else ModelReviewer(connect, bool(named), home(), seconds)


def _consents(launch: Launch, loaded: Loaded, emit: Emit) -> Consents:
    flagged = loaded.config.model.strip().removesuffix(":latest") if launch.allow_cloud else ""
    return Consents(emit, can_ask=launch.asks_consent, flagged=flagged)


def _resumed(store: Store, launch: Launch) -> SessionInfo | None:
    if launch.resume_id is not None:
        return store.find(launch.resume_id)
    if not launch.resume:
        return None
    root = _workspace_root(launch, None)
    if latest := store.recent(root, limit=1):
        return latest[0]
    raise UsageError(f"There is no session to resume in {root}. See `stilts sessions`.")


def _workspace_root(launch: Launch, resumed: SessionInfo | None) -> Path:
    root = launch.directory or (Path(resumed.workspace) if resumed else Path.cwd())
    if not root.is_dir():
        raise UsageError(f"The folder {root} does not exist. Name another with -C.")
    return root.resolve()
