"""What a slash command is, and what it is given."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from stilts.agent.context.tools import SessionTools
from stilts.agent.run import Run
from stilts.agent.session import Session
from stilts.app.connection import Connection
from stilts.core.commands import Prompt
from stilts.core.errors import UsageError
from stilts.core.events import CommandFinished
from stilts.store.log import Note, RunEnd
from stilts.store.sessions import Store


@dataclass(frozen=True)
class Call:
    session: Session
    store: Store
    bound: SessionTools
    connection: Connection
    text: str = ""
    """What was typed after the command's name."""

    async def start_run(self) -> Run:
        """For a command that talks to the model."""
        setup = self.session.setup
        return setup.start(Prompt(text=""), await self.session.model(), setup.executor(""))

    def note_change(self, did: str, names: Sequence[str]) -> None:
        """A note is given once, so the turn's number tells this change from an earlier one."""
        log = self.session.log
        turns = sum(isinstance(entry.body, RunEnd) for entry in log.entries)
        text = f"After turn {turns}, the user {did} {', '.join(names)}."
        log.append(Note(text=text, changed=tuple(names)))


Handler = Callable[[Call], Awaitable[str | CommandFinished]]


@dataclass(frozen=True)
class Slash:
    usage: str
    """Its name, then its argument: `TEXT` is required, and `[TEXT]` optional."""
    handler: Handler
    alone: bool
    """It changes the session or the folder, so it waits for a run to end."""
    looking: Sequence[str] = ()
    """First words with which it only looks, and so need not wait."""

    @property
    def name(self) -> str:
        return self.usage.split()[0]

    @property
    def summary(self) -> str:
        return (self.handler.__doc__ or "").partition("\n")[0]

    def waits(self, text: str) -> bool:
        return self.alone and text.partition(" ")[0] not in self.looking

    def check(self, text: str) -> None:
        argument = self.usage.partition(" ")[2]
        if (text and not argument) or (not text and argument[:1].isupper()):
            raise UsageError(f"Use {self.usage}. {self.summary}")


def slash(
    usage: str, *, alone: bool = False, looking: Sequence[str] = ()
) -> Callable[[Handler], Slash]:
    return lambda handler: Slash(usage, handler, alone, looking)
