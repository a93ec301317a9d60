"""The real app on a real session, with a scripted model or whatever server the options name."""

import asyncio
from contextlib import aclosing, asynccontextmanager

import pytest
from textual import events

from stilts.frontends.cli.options import session_from
from stilts.frontends.tui.app import StiltsApp
from stilts.frontends.tui.link import Link
from tests.support.files import lay_out

PATIENCE_SECONDS = 30


class User:
    def __init__(self, app, pilot):
        self.app, self.pilot, self.chat = app, pilot, app.screen

    @property
    def screen(self):
        """What the terminal would show."""
        return "\n".join(row.text.rstrip() for row in self.rows)

    @property
    def rows(self):
        return self.app.screen._compositor.render_strips()

    @property
    def draft(self):
        return self.chat.composer.text

    def row_of(self, text):
        return next(y for y, row in enumerate(self.rows) if text in row.text)

    def style_of(self, text):
        return next(part.style for part in self.rows[self.row_of(text)] if text in part.text)

    def type(self, *keys):
        """All at once, as a fast typist over ssh would. Each is a key's name or a character."""
        for key in keys:
            name = "space" if key == " " else key
            self.app.post_message(events.Key(name, key if len(key) == 1 else None))

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def paste(self, text):
        self.app.post_message(events.Paste(text))
        await self.pilot.pause()

    async def say(self, text, key="enter"):
        self.chat.composer.put(text)
        await self.press(key)

    async def ask(self, text):
        """And wait for the run or the command to end."""
        await self.say(text)
        await self.rests()

    async def rests(self):
        await self.until(lambda: not self.chat.sender.is_busy and not self.chat.pulse.doing)
        await self.pilot.pause()

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.screen for text in texts), texts)

    async def no_longer_sees(self, text):
        await self.until(lambda: text not in self.screen, f"no {text}")

    async def answers(self, *keys):
        await self.until(lambda: self.chat.cards.has_focus_within)
        await self.press(*keys)

    async def until(self, holds, what="the condition"):
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                while not holds():
                    await asyncio.sleep(0.01)
        except TimeoutError:
            pytest.fail(f"Waited in vain for {what}. The screen:\n{self.screen}")


@asynccontextmanager
async def running(root, scripted=None, files=None, *, size=(80, 24), **options):
    @asynccontextmanager
    async def opener(options, sink):
        async def connect():
            return scripted

        async with session_from(options, sink) as session:
            if scripted:
                session.connect = connect
            yield session

    lay_out(root, files or {})
    options = {k.replace("__", "."): v for k, v in options.items()}
    async with aclosing(Link({"directory": root, "guidance": "free"} | options, opener)) as link:
        app = StiltsApp(link)
        async with app.run_test(size=size) as pilot:
            user = User(app, pilot)
            await user.sees("approve ")
            yield user
