"""`stilts runtime`: the embedded model server."""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from stilts.runtime.embedded import EmbeddedServer


@click.group()
def runtime() -> None:
    """Inspect or stop the embedded model server."""


@runtime.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def status(as_json: bool) -> None:
    """Say whether the server is running, and with which model."""
    import asyncio
    import json
    from dataclasses import asdict

    from stilts.frontends.cli.terminal import plain

    server = asyncio.run(_server().status())
    facts = asdict(server) if server else {}
    if as_json:
        click.echo(json.dumps({"running": bool(server), **facts}, default=str))
        return
    click.echo(f"The model server is {'running' if server else 'not running'}.")
    for key, value in facts.items():
        click.echo(plain(f"{key.replace('_', ' '):15} {value}"))


@runtime.command()
def stop() -> None:
    """Stop the server and free its memory. The next request starts it again."""
    import asyncio

    stopped = asyncio.run(_server().stop())
    click.echo("Stopped the model server." if stopped else "The model server is not running.")


def _server() -> "EmbeddedServer":
    from stilts.app.home import home
    from stilts.runtime.embedded import EmbeddedServer
    from stilts.runtime.settings import RuntimeSettings

    # The config is not read, so that a mistake in it cannot keep a server from being stopped.
    return EmbeddedServer(home(), RuntimeSettings())
