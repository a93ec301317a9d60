"""`stilts chat`: a conversation, a line at a time."""

import contextlib
import io
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from stilts.core.errors import StiltsError
from stilts.frontends.cli.options import cloud_option, session_from, session_options
from stilts.frontends.cli.terminal import Status

if TYPE_CHECKING:
    from stilts.frontends.cli.display import Display


@click.command()
@session_options
@cloud_option
def chat(as_json: bool, **options: Any) -> None:
    """Talk line by line. /help lists the commands. Ctrl-C stops a reply, and Ctrl-D leaves."""
    import asyncio

    from stilts.frontends.cli.display import Display

    failed = False
    # The loop runs only during a turn, so that Ctrl-C at the prompt is an ordinary interrupt.
    with Status() as status, asyncio.Runner() as runner:
        conversation = _Conversation(options, Display(status, as_json=as_json), status)
        runner.run(conversation.open())
        try:
            for line in _lines():
                try:
                    failed |= not runner.run(conversation.say(line))
                except KeyboardInterrupt:
                    if not sys.stdin.isatty():
                        raise
                    status.line("Interrupted.", "yellow")
                if conversation.is_over:
                    break
        finally:
            runner.run(conversation.close())
    sys.exit(1 if failed and not sys.stdin.isatty() else 0)


class _Conversation:
    def __init__(self, options: dict[str, Any], display: "Display", status: Status) -> None:
        self.is_over = False
        self._options = options | {"asks_consent": status.on_terminal}
        self._display = display
        self._status = status
        self._stack = contextlib.AsyncExitStack()

    async def open(self, **overrides: object) -> None:
        """The old session is closed only once the new one is open."""
        stack, opening = contextlib.AsyncExitStack(), self._options | overrides
        self._session = await stack.enter_async_context(session_from(opening, self._display))
        await self.close()
        self._stack, self._display.send = stack, self._session.send
        self._status.line(f"session: {self._session.info.id}")

    async def say(self, line: str) -> bool:
        """Whether it went well."""
        from stilts.app.slash import is_command
        from stilts.core.commands import Prompt

        if not is_command(line):
            finished = await self._session.run(Prompt(text=line))
            await self._session.settle()
            return finished.status == "done"
        ended = await self._session.command(line)
        self.is_over = ended.then == "exit"
        if ended.then == "resume" and ended.resume_id != self._session.info.id:
            try:
                # The flag's consent was for the conversation that the command line opened.
                await self.open(
                    resume_id=ended.resume_id, directory=None, name=None, allow_cloud=False
                )
            except StiltsError as error:
                self._status.line(f"Error: {error}", "red")
                return False
        return ended.status == "done"

    async def close(self) -> None:
        await self._stack.aclose()


def _lines() -> Iterator[str]:
    typed = sys.stdin.isatty() and sys.stdout.isatty()
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    if typed:
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401  Importing it gives input() editing and history.
    while True:
        try:
            line = input("you> " if typed else "").removeprefix("\ufeff").strip()
        except EOFError:
            return
        if line:
            yield line
