"""`stilts serve`: the same sessions as files and over HTTP."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from stilts.frontends.cli.options import session_options
from stilts.frontends.cli.web import port_option, serving_hub


@click.command()
@click.option(
    "--9p",
    "path",
    metavar="PATH",
    type=click.Path(path_type=Path),
    help="The Unix socket. By default $STILTS_9P, or else 9p.sock in the Stilts home.",
)
@port_option
@session_options
def serve(path: Path | None, port: int, as_json: bool, **options: Any) -> None:
    """Serve sessions as a 9P file tree, beside the HTTP API.

    The options are those of new sessions. `stilts 9p` is a client. The HTTP token is
    STILTS_TOKEN, or else a new one.
    """
    import asyncio

    from stilts.frontends.ninep.address import usual_path

    with suppress(KeyboardInterrupt, asyncio.CancelledError):
        asyncio.run(_serve(options, (path or usual_path()).expanduser(), port, as_json))


async def _serve(options: dict[str, Any], path: Path, port: int, as_json: bool) -> None:
    from stilts.frontends.ninep.server import listening
    from stilts.frontends.web import server

    def announce(link: str) -> None:
        if as_json:
            click.echo(json.dumps({"url": link, "socket": str(path.absolute())}))
        else:
            click.echo(f"9P is at {path.absolute()}", err=True)
            server.tell(link)

    async with serving_hub(options) as (hub, chat_id), listening(hub, path):
        await server.serve(hub, port, open_browser=False, announce=announce, chat_id=chat_id)
