"""Holding the screen still, since a repaint moves or clears a terminal's selection."""

import asyncio
import math

from stilts.frontends.tui.desktop import mouse
from stilts.frontends.tui.widgets.activity import Activity


class CopyMode:
    def __init__(self, activity: Activity) -> None:
        self._activity = activity
        self._ended = asyncio.Event()
        self._ended.set()
        self._was_captured = False

    @property
    def is_on(self) -> bool:
        return not self._ended.is_set()

    async def wait_out(self) -> None:
        await self._ended.wait()

    def switch(self) -> None:
        if self.is_on:
            self.leave()
            return
        self._ended.clear()
        self._was_captured = mouse.is_captured(self._activity.app)
        mouse.capture(self._activity.app, False)
        self._activity.hint("Copy mode: the screen is held still. F7 or esc goes on.", math.inf)

    def leave(self) -> None:
        if self.is_on:
            self._ended.set()
            mouse.capture(self._activity.app, self._was_captured)
            self._activity.hint("")
