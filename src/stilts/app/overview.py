"""What a front end shows of a session beside its events. Reading it never loads a model."""

import asyncio
from dataclasses import dataclass

from stilts.agent.session import Session
from stilts.agent.settings import Guidance
from stilts.app.chats.turns import turns_of
from stilts.app.config import load_config
from stilts.app.home import home
from stilts.app.settings import TuiSettings
from stilts.app.slash.registry import COMMANDS
from stilts.core.events import ApprovalMode
from stilts.runtime.machine import free_memory, size_text, this_machine
from stilts.store.log import RunEnd
from stilts.store.sessions import SessionInfo, Store
from stilts.workspace.walk import walk

_LONGEST_KEPT_PROMPT = 10_000
_LISTED_SESSIONS = 500


@dataclass(frozen=True)
class Vitals:
    session: str
    name: str
    guidance: Guidance
    """`auto` until the model is open."""
    approve: ApprovalMode
    planning: bool
    used: int
    """An estimate of the conversation's tokens."""
    window: int
    attachments: tuple[str, ...]


@dataclass(frozen=True)
class Resumable:
    info: SessionInfo
    title: str
    said: str
    """Its latest requests and answers, to search in."""


class Overview:
    def __init__(self, session: Session) -> None:
        self.root = session.setup.toolbox.context.workspace.root
        self.past = turns_of(session.log)
        """The conversation as it was when the session was opened.

        It is taken now: a prompt that was waiting may be in the log before this is drawn.
        """
        self._session = session
        self._guidance = session.setup.options.guidance

    @property
    def has_begun(self) -> bool:
        return bool(self._session.log.entries)

    def settings(self) -> TuiSettings:
        return load_config(self.root).config.tui

    def vitals(self) -> Vitals:
        info, setup = self._session.info, self._session.setup
        gate, window = setup.toolbox.gate, setup.window
        used, attached = window.estimate(setup.request()), tuple(setup.log.attachments)
        return Vitals(
            info.id,
            info.name,
            self._guidance,
            gate.mode,
            gate.planning,
            used,
            window.size,
            attached,
        )

    async def learn_guidance(self) -> None:
        """Call it once a model has been selected."""
        model = await self._session.model()
        self._guidance = "guided" if self._session.setup.options.is_guided(model) else "free"

    def decode_speed(self) -> float:
        """Tokens a second in the latest run, or 0 if that is not known."""
        bodies = (entry.body for entry in reversed(self._session.log.entries))
        end = next((body for body in bodies if isinstance(body, RunEnd)), None)
        return end.tokens_per_second if end else 0

    def commands(self) -> dict[str, str]:
        """The usage and summary of each slash command, and then of each skill."""
        skills = self._session.setup.toolbox.catalog.extensions.skills
        return {command.usage: command.summary for command in COMMANDS.values()} | {
            f"/{skill.name} REQUEST": skill.description
            for skill in skills
            if f"/{skill.name}" not in COMMANDS
        }

    async def files(self) -> list[str]:
        listing = await asyncio.to_thread(walk, self._session.setup.toolbox.context.workspace)
        return [entry.name for entry in listing.files]

    async def machine(self) -> str:
        from stilts.runtime.embedded import EmbeddedServer
        from stilts.runtime.gpus import installed_gpus
        from stilts.runtime.settings import RuntimeSettings
        from stilts.runtime.status import NOT_RUNNING

        machine, gpus = this_machine(), await asyncio.to_thread(installed_gpus)
        lines = [
            f"{machine.cores} cores, {_free(free_memory(), machine.memory)}",
            *(f"{g.name}, {_free(g.free, g.total)}" if g.total else g.name for g in gpus),
            *["No GPU was found."] * (not gpus),
            str(await EmbeddedServer(home(), RuntimeSettings()).status() or NOT_RUNNING),
        ]
        return "\n".join(lines)

    def prompts(self) -> list[str]:
        """What was typed in this folder, oldest first."""
        with Store(home()) as store:
            return store.typed(self.root)

    def keep_prompt(self, text: str) -> None:
        if len(text) <= _LONGEST_KEPT_PROMPT:
            with Store(home()) as store:
                store.keep_typed(self.root, text)

    def resumable(self, *, everywhere: bool) -> list[Resumable]:
        """Newest first. What was said is given only for this folder's."""
        said: dict[str, list[str]] = {}
        with Store(home()) as store:
            for each in store.exchanges(self.root):
                said.setdefault(each.session, []).extend((each.asked, each.answered))
            return [
                Resumable(info, store.title(info), "\n".join(said.get(info.id, ())))
                for info in store.recent(None if everywhere else self.root, _LISTED_SESSIONS)
            ]

    def rename(self, info: SessionInfo, name: str) -> None:
        with Store(home()) as store:
            renamed = store.rename(info, name)
        if info.id == self._session.info.id:
            self._session.info = renamed


def _free(free: int, total: int) -> str:
    return f"{size_text(free)} of {size_text(total)} free"
