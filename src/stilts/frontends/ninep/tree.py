"""The tree's root, and a session's folder."""

import os
import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path

from stilts.agent import checklist
from stilts.app.feed import Request
from stilts.app.hub import Hosted, Hub
from stilts.core.errors import UsageError
from stilts.core.events import ApprovalRequested
from stilts.frontends.ninep import orders
from stilts.frontends.ninep.agents import AgentFiles, described, row
from stilts.frontends.ninep.nodes import File, Folder, Node, control, document, folder_of, text_file
from stilts.models.reference import parse_reference
from stilts.tools.commands import run_outside

_HOW_TO_CREATE = "Write key=value pairs, or an empty line, and then read the same fid for the id."
_MOST_CHARS = 100_000


def tree_of(hub: Hub) -> Folder:
    fixed = {
        "new": control(_unwritten, partial(_create, hub)),
        "idx": text_file(lambda: "".join(map(_summary, hub.sessions.values()))),
    }

    def find(name: str) -> Node | None:
        """A session's name leads to it too, though only its id is listed."""
        named = (each for each in reversed(hub.sessions.values()) if each.session.info.name == name)
        hosted = hub.sessions.get(name) or (next(named, None) if name else None)
        return fixed.get(name) or (_SessionFiles(hub, hosted).folder if hosted else None)

    sessions = Folder(lambda: [*fixed, *hub.sessions], find)
    return folder_of(lambda: {"session": sessions})


class _SessionFiles:
    def __init__(self, hub: Hub, main: Hosted) -> None:
        self._hub, self._main = hub, main
        self._session = main.session
        self._sandbox = main.session.setup.toolbox.context.sandbox

    @property
    def folder(self) -> Folder:
        close, feed = partial(orders.close, self._hub, self._main), self._main.feed
        return folder_of(self._entries, remove=close, is_gone=lambda: feed.is_closed)

    def _entries(self) -> dict[str, Node]:
        log, emit = self._session.log, self._session.events.emit
        return {
            "plan": document(lambda: log.plan.text, partial(checklist.keep, log, emit)),
            "env": document(self._env, self._set_env),
            "agent": folder_of(self._agents),
            "bypass": folder_of(self._bypasses),
        }

    def _env(self) -> str:
        return "".join(f"{name}={value}\n" for name, value in self._sandbox.variables.items())

    def _set_env(self, text: str) -> None:
        variables = orders.pairs_in([ln for ln in text.split("\n") if not ln.startswith("#")])
        if bad := [name for name in variables if not (name.isidentifier() and name.isascii())]:
            raise UsageError(f"{bad[0][:40]!r} is not a variable's name. Write KEY=value lines.")
        if "\0" in text or len(text) > _MOST_CHARS:
            raise UsageError(f"env holds up to {_MOST_CHARS:,} characters, and no NUL.")
        self._sandbox.variables = variables

    def _agents(self) -> dict[str, Node]:
        agents = (self._main, *self._main.children)
        folders = {each.agent: AgentFiles(self._hub, each).folder for each in agents}
        return {"new": control(_unwritten, self._create_child), **folders}

    async def _create_child(self, text: str) -> str:
        pairs = _words(text)
        kind = pairs.pop("profile", "")
        wanted = orders.Settings.of(pairs)
        if wanted.cwd and _folder(self._sandbox.root, wanted.cwd).resolve() != self._sandbox.root:
            raise UsageError("A child agent works in its session's folder. Make a new session.")
        if fixed := pairs.keys() & {"approve", "url", "backend"}:
            raise UsageError(f"A child agent has its session's {min(fixed)}.")
        if wanted.model:
            parse_reference(wanted.model)
        child = self._session.children.create(wanted.name or "", kind)
        if wanted.model and wanted.model != orders.settings_of(self._main)["model"]:
            child.model_name = wanted.model
        orders.adjust(self._main.children[-1], wanted)
        return child.name

    def _bypasses(self) -> dict[str, Node]:
        waiting = self._main.feed.waiting
        return {key: self._bypass(key, asked) for key, asked in waiting.items() if _leaves(asked)}

    def _bypass(self, key: str, request: Request) -> File:
        file = control(partial(described, request), partial(orders.decide, self._main, request))
        return replace(file, is_gone=lambda: key not in self._main.feed.waiting)


async def _create(hub: Hub, text: str) -> str:
    pairs = _words(text)
    resume, kind = pairs.pop("resume", None), pairs.pop("profile", None)
    wanted = orders.Settings.of(pairs)
    if wanted.backend is not None:
        raise UsageError("backend follows from the model, as in model=ollama:NAME.")
    if wanted.model is not None:
        parse_reference(wanted.model)
    usual = None if resume else hub.launch.directory
    folder = _folder(usual or Path.cwd(), wanted.cwd) if wanted.cwd else usual
    if wanted.cwd and not os.path.isdir(str(folder)):  # noqa: PTH112  Path's may raise.
        raise UsageError(f"cwd: there is no folder {wanted.cwd[:200]!r}.")
    launch = replace(
        hub.launch,
        directory=folder,
        resume=False,
        resume_id=resume,
        name=wanted.name,
        attach=(),
        agent=kind or hub.launch.agent,
    )
    hosted = await hub.open(
        launch, **wanted.model_dump(include={"model", "url"}, exclude_none=True)
    )
    orders.adjust(hosted, wanted)
    return hosted.id


def _summary(hosted: Hosted) -> str:
    settings = orders.settings_of(hosted)
    state = hosted.feed.state if hosted.feed.waiting else hosted.state
    return row(hosted.id, state, settings["cwd"], settings["backend"], settings["model"])


def _leaves(request: Request) -> bool:
    calls = request.tool_calls if isinstance(request, ApprovalRequested) else []
    return any(call.function.name == run_outside.name for call in calls)


def _words(text: str) -> dict[str, str]:
    if len(text) > _MOST_CHARS or "\0" in text:
        raise UsageError("That is too long for key=value pairs, or holds a NUL.")
    try:
        return orders.pairs_in(shlex.split(text))
    except ValueError as error:
        raise UsageError(f"The pairs cannot be read ({error}). Check their quotes.") from None


def _folder(base: Path, written: str) -> Path:
    return base / os.path.expanduser(written)  # noqa: PTH111  Path's raises for an unknown user.


def _unwritten() -> str:
    raise UsageError(_HOW_TO_CREATE)
