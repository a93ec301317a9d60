"""`stilts slot`: the prompt cache of the model's server."""

from typing import Any

import click

from stilts.core.errors import UsageError
from stilts.frontends.cli.options import directory_option, model_option, session_from, url_option
from stilts.frontends.cli.terminal import Status, plain


@click.command()
@click.argument("action", type=click.Choice(["status", "warm-base", "save", "restore", "erase"]))
@click.option("--resume-id", metavar="ID", help="The session, if not this folder's latest.")
@click.option("--all", "everything", is_flag=True, help="With erase: delete every saved file.")
@model_option
@url_option
@click.option("--context-window", type=int, metavar="TOKENS", help="The window to load.")
@directory_option
def slot(action: str, everything: bool, **options: Any) -> None:
    """Inspect, save or restore the prompt cache.

    \b
      status     Say what the main slot holds, and what is saved.
      warm-base  Cache and save the fixed prompt, for new sessions.
      save       Save a session's cache.
      restore    Load a session's saved cache.
      erase      Empty the main slot, and delete a session's saved cache.
    """
    import asyncio

    if everything and action != "erase":
        raise UsageError("--all goes only with erase.")
    with Status() as status:
        line = _delete_files() if everything else asyncio.run(_run(action, options, status))
    click.echo(plain(line))


async def _run(action: str, options: dict[str, Any], status: Status) -> str:
    from stilts.app.slots import slot_command
    from stilts.frontends.cli.display import Display

    resume = action in ("save", "restore") or (action != "warm-base" and _has_a_session(options))
    display = Display(status, as_json=False)
    async with session_from(options | {"resume": resume}, display) as session:
        # Only warm-base is reason enough to download a first model.
        if action != "warm-base" and not session.events.common["model"]:
            raise UsageError("No model is chosen yet. Name one with --model.")
        return await slot_command(session, action)


def _has_a_session(options: dict[str, Any]) -> bool:
    from pathlib import Path

    from stilts.app.home import home
    from stilts.store.sessions import Store

    with Store(home()) as store:
        return bool(store.recent(options["directory"] or Path.cwd().resolve(), limit=1))


def _delete_files() -> str:
    from stilts.app.home import home
    from stilts.runtime.machine import size_text
    from stilts.runtime.slots import SlotFiles

    return f"Deleted {size_text(SlotFiles(home(), 0).clear())} of slot files."
