"""`stilts web`: the chat app in a browser."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any

import click

from stilts.frontends.cli.options import hub_from, session_options

if TYPE_CHECKING:
    from stilts.app.hub import Hub

port_option = click.option(
    "--port", type=click.IntRange(0, 65535), default=8766, help="On 127.0.0.1; 0 is any free one."
)


@click.command()
@port_option
@click.option("--no-open", is_flag=True, help="Print the link, and open no browser.")
@session_options
def web(port: int, no_open: bool, as_json: bool, **options: Any) -> None:
    """Chat in a browser, and serve the HTTP API.

    The options are those of new chats. The token is STILTS_TOKEN, or else a new one.
    """
    import asyncio

    with suppress(KeyboardInterrupt, asyncio.CancelledError):
        asyncio.run(_serve(options, port, no_open, as_json))


async def _serve(options: dict[str, Any], port: int, no_open: bool, as_json: bool) -> None:
    from stilts.frontends.web.server import serve, tell

    announce = (lambda link: click.echo(json.dumps({"url": link}))) if as_json else tell
    async with serving_hub(options) as (hub, chat_id):
        if info := hub.store.get(chat_id):
            await hub.close(chat_id)  # The app opens it again, with the user's preferences.
            if model := options["model"]:
                hub.store.set_model(info, model, options["url"] or "")
        await serve(hub, port, open_browser=not no_open, announce=announce, chat_id=chat_id)


@asynccontextmanager
async def serving_hub(options: dict[str, Any]) -> "AsyncIterator[tuple[Hub, str]]":
    """With the id of the one session that the options describe, if any. SIGTERM cancels."""
    import asyncio
    import signal

    if task := asyncio.current_task():
        signal.signal(signal.SIGTERM, lambda *_: task.get_loop().call_soon_threadsafe(task.cancel))
    async with hub_from(options | {"asks_consent": True}) as hub:
        launch = hub.launch
        is_for_one = launch.resume or launch.resume_id or launch.name or launch.attach
        yield hub, (await hub.open()).id if is_for_one else ""
