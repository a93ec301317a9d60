"""Copying, also over ssh."""

import asyncio
import os
import subprocess
import sys
from contextlib import suppress

from textual.app import App

from stilts.frontends.cli.terminal import plain

_SECONDS = 3


async def copy(app: App[None], text: str) -> None:
    """By OSC 52, and also by a program, since tmux and some terminals ignore that sequence."""
    app.copy_to_clipboard(text := plain(text))
    for command in _programs():
        with suppress(OSError, subprocess.TimeoutExpired):
            await asyncio.to_thread(_feed, command, text)


def _programs() -> list[tuple[str, ...]]:
    applies: dict[tuple[str, ...], object] = {
        ("tmux", "load-buffer", "-w", "-"): os.environ.get("TMUX"),
        ("wl-copy",): os.environ.get("WAYLAND_DISPLAY"),
        ("xclip", "-selection", "clipboard"): os.environ.get("DISPLAY"),
        ("pbcopy",): sys.platform == "darwin" and not os.environ.get("SSH_CONNECTION"),
    }
    return [command for command, it_does in applies.items() if it_does]


def _feed(command: tuple[str, ...], text: str) -> None:
    quiet = subprocess.DEVNULL
    subprocess.run(command, input=text.encode(), stdout=quiet, stderr=quiet, timeout=_SECONDS)
