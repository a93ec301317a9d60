"""`stilts pipe`: a session for another program to drive."""

import os
from typing import Any, BinaryIO

import click

from stilts.core.errors import StiltsError
from stilts.frontends.cli.options import cloud_option, hub_from, session_options


@click.command()
@session_options
@cloud_option
def pipe(as_json: bool, **options: Any) -> None:
    """Take commands on stdin and give events on stdout, as JSON lines.

    \b
      echo '{"cmd": "prompt", "text": "What does this project do?"}' | stilts pipe

    A bad line gives an error event. Answer approval_requested with an approval command, or pass
    --approve all. At the end of the input, whatever waits is denied and the run finishes.
    """
    import asyncio

    from stilts.core.events import Failure

    # Whatever else prints, such as a plug-in, now goes to stderr.
    source, sink = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    try:
        asyncio.run(_run(options, source, sink))
    except StiltsError as error:
        sink.write(f"{Failure(seq=1, error=str(error)).to_json()}\n".encode())
        sink.flush()
        raise


async def _run(options: dict[str, Any], source: BinaryIO, sink: BinaryIO) -> None:
    from stilts.frontends.pipe.pipe import Pipe

    async with hub_from(options | {"asks_consent": True}) as hub:
        await Pipe(hub, source, sink).run()
