"""The conversation: it lays the widgets out, and hands each its events and keys."""

import time
from collections.abc import Awaitable
from contextlib import suppress
from typing import ClassVar

from textual import events as ui
from textual import work
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal
from textual.screen import Screen

from stilts.core import events
from stilts.core.commands import Cancel
from stilts.core.errors import StiltsError
from stilts.frontends.tui.copy_mode import CopyMode
from stilts.frontends.tui.drawing.blocks import Block
from stilts.frontends.tui.drawing.scribe import Scribe
from stilts.frontends.tui.keys import KEYS
from stilts.frontends.tui.link import PACED, Link
from stilts.frontends.tui.pulse import Pulse
from stilts.frontends.tui.sending import Sender
from stilts.frontends.tui.widgets.activity import Activity
from stilts.frontends.tui.widgets.cards import Cards
from stilts.frontends.tui.widgets.completions import Completions
from stilts.frontends.tui.widgets.composer import Composer
from stilts.frontends.tui.widgets.inspector import Inspector
from stilts.frontends.tui.widgets.pane import Pane
from stilts.frontends.tui.widgets.status_line import StatusLine

TICK_SECONDS = 1
_TWICE_SECONDS = 2


class ChatScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = KEYS
    AUTO_FOCUS = "Composer"
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (100, "wide")]  # noqa: RUF012

    def __init__(self, link: Link) -> None:
        super().__init__()
        self.link, self.pulse = link, Pulse()
        self.transcript = Pane(follows=True, id="transcript")
        self.inspector = Inspector(link)
        self.activity, self.status = Activity(self.pulse), StatusLine(self.pulse)
        self.menu = Completions()
        self.composer = Composer(self.menu)
        self.cards = Cards(link.send, self.composer)
        self.sender, self.copy_mode = Sender(self), CopyMode(self.activity)
        self._scribe = Scribe(self.transcript.blocks, lambda: link.overview.past)
        self._leaves_until = 0.0

    def compose(self) -> ComposeResult:
        yield Horizontal(self.transcript, self.inspector, id="panes")
        yield from (self.activity, self.cards, self.menu, self.composer, self.status)

    def on_mount(self) -> None:
        self._follow_the_session()
        self.set_interval(TICK_SECONDS, self._tick)

    def redraw(self) -> None:
        self.transcript.redraw()
        self.activity.redraw()
        self.status.redraw()
        if self.inspector.display:
            self.inspector.dashboard.redraw(self.pulse)

    @work
    async def attempt(self, deed: Awaitable[object]) -> None:
        """Carry it out in the background, and show why if it fails."""
        try:
            await deed
        except (StiltsError, OSError) as error:
            self.transcript.add(Block(f"Error: {error}", "red"))
        except Exception as error:
            self.transcript.add(
                Block(f"Stilts itself failed; please report this: {error!r}", "red")
            )

    def on_composer_submitted(self, submitted: Composer.Submitted) -> None:
        self.copy_mode.leave()
        if not submitted.text.lower().startswith("/copy"):
            self.transcript.action_jump(to_end=True)
        self.attempt(self.sender.submit(submitted.text, queues=submitted.queues))
        self.cards.offer_focus()

    def on_composer_left(self) -> None:
        if self.cards.card:
            self.cards.card.take_focus()
        else:
            self.focus_next()

    def on_composer_wheeled(self, wheeled: Composer.Wheeled) -> None:
        self._pane.scroll_rows(wheeled.rows)

    @work(exclusive=True, group="files")
    async def on_composer_mentioning(self) -> None:
        await self.link.is_open.wait()
        self.composer.completer.files = await self.link.overview.files()
        self.composer.suggest()

    def on_option_list_option_selected(self) -> None:
        self.composer.action_complete()

    def on_key(self, event: ui.Key) -> None:
        if isinstance(self.focused, Pane) and event.is_printable and event.key != "space":
            self.set_focus(self.composer)
            self.composer.post_message(ui.Key(event.key, event.character))

    def on_paste(self, event: ui.Paste) -> None:
        self.set_focus(self.composer)
        self.composer.on_paste(event)

    def action_command(self, text: str) -> None:
        self.attempt(self.sender.carry_out(text))

    async def action_pane(self, action: str) -> None:
        await self._pane.run_action(action)

    def action_back(self) -> None:
        if self.menu.current:
            self.composer.dismiss_menu()
        elif self.copy_mode.is_on:
            self.copy_mode.leave()
        elif self.cards.card:
            self.cards.dismiss()
        elif self.sender.is_busy:
            self.link.send(Cancel())
        else:
            self.inspector.pane.unchoose()
            self.transcript.action_jump(to_end=True)
            self.composer.focus()

    def action_interrupt(self) -> None:
        if self.sender.is_busy or self.cards.card or self.copy_mode.is_on:
            self.action_back()
        elif self.composer.text:
            self.composer.clear()
        elif time.monotonic() < self._leaves_until:
            self.app.exit()
        else:
            self._leaves_until = time.monotonic() + _TWICE_SECONDS
            self.activity.hint("Press ctrl+c again to leave.", _TWICE_SECONDS)

    def action_next_approval_mode(self) -> None:
        self.attempt(self.sender.cycle_approval())

    def action_inspect(self) -> None:
        self.inspector.display = not self.inspector.display
        self.set_class(self.inspector.display, "inspecting")
        if isinstance(self.focused, Pane):
            self.composer.focus()
        self.action_refresh_inspector()

    def action_refresh_inspector(self) -> None:
        self.inspector.poll()
        self.redraw()

    def action_copy_mode(self) -> None:
        self.copy_mode.switch()

    @property
    def _pane(self) -> Pane:
        """The one that the keys for scrolling and folding act on."""
        if isinstance(self.focused, Pane):
            return self.focused
        if self.cards.card and self.cards.has_focus_within and self.cards.card.pane.overflows:
            return self.cards.card.pane
        is_covered = self.has_class("inspecting", "narrow")
        return self.inspector.pane if is_covered else self.transcript

    @work
    async def _follow_the_session(self) -> None:
        async for batch in self.link.batches():
            await self.copy_mode.wait_out()
            if not self.app.is_running:
                return  # The widgets are being taken down.
            for event, at in batch:
                self.pulse.take(event, at)
                for each in (self._scribe, self.cards, self.inspector, self.sender):
                    each.take(event)
                self._catch_up_with(event)
            if not all(isinstance(event, PACED) for event, _ in batch):
                self.pulse.vitals = self.link.overview.vitals()
            self.redraw()

    def _catch_up_with(self, event: events.Event) -> None:
        overview = self.link.overview
        match event:
            case events.SessionOpened():
                from stilts.frontends.tui.commands import every_command

                completer = self.composer.completer
                completer.commands, completer.root = every_command(self), overview.root
                self.composer.earlier.load(overview.prompts())
                self.composer.suggest()
                self.transcript.action_jump(to_end=True)
            case events.ModelSelected():
                self._learn_guidance()
            case events.RunFinished():
                self.pulse.speed = overview.decode_speed() or self.pulse.speed

    @work
    async def _learn_guidance(self) -> None:
        with suppress(StiltsError):
            await self.link.overview.learn_guidance()
        self.pulse.vitals = self.link.overview.vitals()
        self.redraw()

    def _tick(self) -> None:
        if not self.sender.is_busy:
            self.pulse.progress = None  # A download that is stopped does not say so.
        if self.pulse.doing:
            self.pulse.vitals = self.link.overview.vitals()
        if not self.copy_mode.is_on:
            self.redraw()
            self.inspector.poll()
