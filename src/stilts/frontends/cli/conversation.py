"""The session behind `stilts chat`, which /resume may change for another."""

from contextlib import AsyncExitStack
from typing import Any

from stilts.app.slash import is_command
from stilts.core.commands import Prompt
from stilts.core.errors import StiltsError
from stilts.frontends.cli.display import Display
from stilts.frontends.cli.options import session_from
from stilts.frontends.cli.terminal import Status


class Conversation:
    def __init__(self, options: dict[str, Any], display: Display, status: Status) -> None:
        self.is_over = False
        self._options = options | {"asks_consent": status.on_terminal}
        self._display = display
        self._status = status
        self._stack = AsyncExitStack()

    async def open(self, **overrides: object) -> None:
        """The old session is closed only once the new one is open."""
        stack, opening = AsyncExitStack(), self._options | overrides
        session = await stack.enter_async_context(session_from(opening, self._display))
        await self.aclose()
        self.session, self._stack, self._display.send = session, stack, session.send
        self._status.line(f"session: {session.info.id}")

    async def say(self, line: str) -> bool:
        """Whether it went well."""
        if not is_command(line):
            return (await self.session.run(Prompt(text=line))).status == "done"
        ended = await self.session.command(line)
        self.is_over |= ended.then == "exit"
        if ended.then == "resume" and ended.resume_id != self.session.info.id:
            try:
                # The flag's consent was for the conversation that the command line opened.
                await self.open(
                    resume_id=ended.resume_id,
                    directory=None,
                    name=None,
                    allow_cloud=False,
                    attach=(),
                )
            except StiltsError as error:
                self._status.line(f"Error: {error}", "red")
                return False
        return ended.status == "done"

    async def aclose(self) -> None:
        await self._stack.aclose()
