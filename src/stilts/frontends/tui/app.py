"""The Textual app: its looks, and opening the session once the first frame is up."""

import asyncio
import os
import signal
from contextlib import aclosing, suppress
from functools import partial
from typing import Any

import click
from textual import work
from textual.app import App

from stilts.core.errors import StiltsError
from stilts.frontends.tui.desktop import clipboard, mouse
from stilts.frontends.tui.link import Link
from stilts.frontends.tui.screens.chat import ChatScreen
from stilts.frontends.tui.themes import DARK_PALETTE, LIGHT_PALETTE, THEMES


class StiltsApp(App[None]):
    TITLE = "Stilts"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, link: Link) -> None:
        # Otherwise Textual honours NO_COLOR with greys, which turns default colours black.
        super().__init__(ansi_color="NO_COLOR" in os.environ or None)
        self.failure: Exception | None = None
        """Why the session could not be opened."""
        self._link = link
        self.ansi_theme_dark, self.ansi_theme_light = DARK_PALETTE, LIGHT_PALETTE
        self.animation_level = "none"
        for theme in THEMES.values():
            self.register_theme(theme)
        self.theme = "terminal"

    def get_default_screen(self) -> ChatScreen:
        return ChatScreen(self._link)

    @work
    async def on_ready(self) -> None:
        # Textual makes tasks eager where Python can, and the session counts on their order.
        asyncio.get_running_loop().set_task_factory(None)
        try:
            await self._link.open()
            settings = self._link.overview.settings()
        except (StiltsError, OSError, UnicodeError) as error:
            self.failure = error
            self.exit()
            return
        self.theme = "terminal" if self.no_color else settings.theme
        mouse.capture(self, settings.mouse)

    async def on_text_selected(self) -> None:
        if text := self.screen.get_selected_text():
            await clipboard.copy(self, text)


async def run(options: dict[str, Any]) -> int:
    """Gives the exit status."""
    async with aclosing(Link(options)) as link:
        app = StiltsApp(link)
        with suppress(NotImplementedError):  # Without this, the terminal would be left raw.
            stop = partial(app.exit, return_code=128 + signal.SIGTERM)
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop)
        await app.run_async(mouse=False)
        if link.is_open.is_set() and link.overview.has_begun:
            click.secho(
                f"To go on: stilts --resume-id {link.overview.vitals().session}", err=True, dim=True
            )
    if app.failure:
        raise app.failure
    return app.return_code or 0
