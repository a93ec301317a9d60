"""`stilts chat`: a conversation, a line at a time."""

import io
import sys
from typing import Any

import click

from stilts.frontends.cli.options import cloud_option, session_options
from stilts.frontends.cli.terminal import Status


@click.command()
@session_options
@cloud_option
def chat(as_json: bool, **options: Any) -> None:
    """Talk line by line. /help lists the commands.

    What you type during a run steers it. Ctrl-C stops a run, and Ctrl-D leaves.
    """
    import asyncio

    if sys.stdin and sys.stdin.isatty() and sys.stdout.isatty():
        from stilts.frontends.cli.keyboard import converse

        asyncio.run(converse(options, as_json))
    else:
        sys.exit(0 if _follow_script(options, as_json) else 1)


def _follow_script(options: dict[str, Any], as_json: bool) -> bool:
    """Take each line of stdin when the one before it is done. Whether all went well."""
    import asyncio

    from stilts.frontends.cli.conversation import Conversation
    from stilts.frontends.cli.display import Display

    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    went_well = True
    # The loop runs only during a turn, so that Ctrl-C between turns is an ordinary interrupt.
    with Status() as status, asyncio.Runner() as runner:
        conversation = Conversation(options, Display(status, as_json=as_json), status)
        runner.run(conversation.open())
        try:
            lines = (line.removeprefix("\ufeff").strip() for line in sys.stdin or ())
            for line in filter(None, lines):
                went_well &= runner.run(conversation.say(line))
                runner.run(conversation.session.settle())
                if conversation.is_over:
                    break
        finally:
            runner.run(conversation.aclose())
    return went_well
