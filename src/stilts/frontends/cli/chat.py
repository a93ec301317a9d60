"""`stilts chat`: a conversation, a line at a time."""

import contextlib
import io
import sys
from collections.abc import Iterator
from typing import Any

import click

from stilts.frontends.cli.options import session_from, session_options
from stilts.frontends.cli.terminal import Status


@click.command()
@session_options
def chat(as_json: bool, **options: Any) -> None:
    """Talk line by line. Ctrl-C stops a reply; Ctrl-D or /exit leaves."""
    import asyncio

    from stilts.core.commands import Prompt
    from stilts.frontends.cli.display import Display

    failed = False
    # The loop runs only during a turn, so that Ctrl-C at the prompt is an ordinary interrupt.
    with Status() as status, asyncio.Runner() as runner:
        display, stack = Display(status, as_json=as_json), contextlib.AsyncExitStack()
        session = runner.run(stack.enter_async_context(session_from(options, display)))
        display.send = session.send
        try:
            status.line(f"session: {session.info.id}")
            for line in _lines():
                try:
                    failed |= runner.run(session.run(Prompt(text=line))).status != "done"
                except KeyboardInterrupt:
                    if not sys.stdin.isatty():
                        raise
                    status.line("Interrupted.", "yellow")
        finally:
            runner.run(stack.aclose())
    sys.exit(1 if failed and not sys.stdin.isatty() else 0)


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
        if line in ("/exit", "/quit"):
            return
        if line:
            yield line
