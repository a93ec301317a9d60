"""`stilts ask`: one run, then exit."""

import sys
import threading
from typing import Any

import click

from stilts.core.errors import StiltsError, ToolError, UsageError
from stilts.frontends.cli.options import cloud_option, session_from, session_options
from stilts.frontends.cli.terminal import Status

_MAX_STDIN_BYTES = 8_000_000
_QUIET_WAIT_SECONDS = 2


@click.command()
@click.argument("words", metavar="[PROMPT]", nargs=-1)
@session_options
@cloud_option
def ask(words: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Answer a question about this folder, or make a change in it.

    The prompt comes from the arguments, from stdin, or from both:

    \b
      git diff | stilts ask "review this"

    Only the answer goes to stdout. Exit status: 0 done, 1 failed, 2 usage, 130 interrupted.

    From a script or another agent, close stdin, and take the line `session: ID` from stderr. A
    follow-up with that id has the conversation, its folder and its model:

    \b
      stilts ask -C DIR --model REF "Where is the timeout set?" </dev/null
      stilts ask --resume-id ID "Raise it to 30" </dev/null

    With no terminal, a call that needs approval is denied, unless --approve all allows it.
    --json prints every event, and run_finished has the answer and the files that changed.
    `stilts pipe` keeps a session open, and lets the caller answer approvals.
    """
    import asyncio

    from stilts.core.events import Failure

    with Status() as status:
        try:
            typed, piped = _as_unicode(" ".join(words)).strip(), _read_stdin(status).rstrip()
            if not typed and not piped:
                raise UsageError('There is no prompt. Try: stilts ask "What does this project do?"')
            text, material = (typed, piped) if typed else (piped, "")
            done = asyncio.run(_run(text, material, options, status, as_json))
        except StiltsError as error:
            if as_json:
                click.echo(Failure(seq=1, error=str(error)).to_json())
            raise
    sys.exit(0 if done else 1)


async def _run(
    text: str, material: str, options: dict[str, Any], status: Status, as_json: bool
) -> bool:
    from stilts.app.slash import is_command
    from stilts.core.commands import Prompt
    from stilts.frontends.cli.display import Display

    display = Display(status, as_json=as_json)
    is_slash = is_command(text) and not material
    # As part of the run, a file that cannot be read ends it with a `run_finished`.
    attachments = () if is_slash else tuple(map(_as_unicode, options.pop("attach")))
    async with session_from(options | {"asks_consent": status.on_terminal}, display) as session:
        display.send = session.send
        status.line(f"session: {session.info.id}")
        if is_slash:
            return (await session.command(text)).status == "done"
        finished = await session.run(Prompt(text=text, material=material, attachments=attachments))
        await session.settle()
    return finished.status == "done"


def _as_unicode(argument: str) -> str:
    return argument.encode(errors="replace").decode()


def _read_stdin(status: Status) -> str:
    from stilts.workspace.text import decode

    if sys.stdin is None or sys.stdin.isatty():
        return ""
    waiting = "Waiting for stdin to end. If there is nothing to send, add </dev/null."
    reminder = threading.Timer(_QUIET_WAIT_SECONDS, status.line, [waiting])
    reminder.start()
    try:
        data = sys.stdin.buffer.read(_MAX_STDIN_BYTES + 1)
    finally:
        reminder.cancel()
    if len(data) > _MAX_STDIN_BYTES:
        most = f"{_MAX_STDIN_BYTES // 10**6} MB"
        raise UsageError(f"Stdin holds over {most}. Save it to a file and ask about that.")
    try:
        return decode(data).text if data else ""
    except ToolError:
        raise UsageError("Stdin is not text. Save it to a file and ask about that.") from None
