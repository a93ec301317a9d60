"""Handing the terminal to an editor or a diff viewer, while the session works on."""

import asyncio
import os
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import click
from textual.app import App, SuspendNotSupported

from stilts.core.errors import StiltsError
from stilts.frontends.cli.terminal import plain
from stilts.workspace.text import decode


async def edit_text(app: App[None], editor: str, text: str) -> str:
    with tempfile.TemporaryDirectory(prefix="stilts-") as folder:
        (draft := Path(folder, "prompt.md")).write_text(text, "utf-8")
        await edit_file(app, editor, draft)
        return decode(draft.read_bytes()).text.rstrip()


async def edit_file(app: App[None], editor: str, path: Path) -> None:
    await _aside(app, "tui.editor", lambda: click.edit(editor=editor or None, filename=str(path)))


async def view_diff(app: App[None], viewer: str, diff: str, folder: Path) -> None:
    """The diff goes in a file, whose path replaces `{}`, or else to the viewer's stdin."""

    def view(path: Path) -> None:
        words = [w.strip('"') for w in shlex.split(viewer, posix=os.name != "nt")]
        command = [word.replace("{}", str(path)) for word in words]
        subprocess.run(command, cwd=folder, input=None if "{}" in viewer else path.read_bytes())

    with tempfile.TemporaryDirectory(prefix="stilts-") as scratch:
        (path := Path(scratch, "session.diff")).write_text(plain(diff) + "\n", "utf-8")
        await _aside(app, "tui.diff_viewer", lambda: view(path))


async def _aside(app: App[None], setting: str, program: Callable[[], object]) -> None:
    if app.has_class("aside"):
        return  # The key was pressed twice.
    app.add_class("aside")
    failure: Exception | None = None
    # A ctrl+c that is meant for the program reaches this process too.
    usual = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        with app.batch_update(), app.suspend():
            try:  # Textual does not resume after an exception.
                await asyncio.to_thread(program)
            except (OSError, ValueError, click.ClickException) as error:
                failure = error
    except SuspendNotSupported as error:
        failure = error
    finally:
        signal.signal(signal.SIGINT, usual)
        app.remove_class("aside")
    if failure:
        raise StiltsError(f"{str(failure).rstrip('.')}. Name another program in {setting}.")
