"""One request that waits for the user: an approval, a question or a consent."""

import time
from dataclasses import dataclass

from textual import events
from textual.app import ComposeResult
from textual.containers import VerticalGroup
from textual.content import Content
from textual.message import Message
from textual.widgets import Input, OptionList
from textual.widgets.option_list import Option

from stilts.frontends.tui.asking import Request
from stilts.frontends.tui.drawing.text import literal, one_line
from stilts.frontends.tui.widgets.menu import Menu
from stilts.frontends.tui.widgets.pane import Pane

ARMING_SECONDS = 0.4
"""A key that comes sooner after the card, or after other typing, was not meant for it."""
_TYPE = "t"


class Card(VerticalGroup):
    @dataclass
    class Replied(Message):
        request: Request
        reply: str

    def __init__(self, request: Request) -> None:
        super().__init__()
        self.request = request
        self.pane = Pane(*request.body)
        self.pane.can_focus = False
        self.border_title = Content(one_line(request.title).plain)
        choices = {**request.choices, **({_TYPE: request.typed} if request.typed else {})}
        self._keys = list(choices)
        self._choices = Menu(
            *(Option(literal(f"{k}  ", "bold") + one_line(label)) for k, label in choices.items())
        )
        self._input = Input(placeholder=request.typed, compact=True)
        self._input.cursor_blink = False
        self._choices.display, self._input.display = bool(request.choices), not request.choices
        self._armed_at = time.monotonic() + ARMING_SECONDS

    def compose(self) -> ComposeResult:
        yield from (self.pane, self._choices, self._input)

    def on_mount(self) -> None:
        self._choices.highlighted = self._keys.index("n") if "n" in self._keys else 0
        self.on_descendant_blur()

    def take_focus(self) -> None:
        (self._input if self._input.display else self._choices).focus()

    def on_descendant_focus(self) -> None:
        self.border_subtitle = "esc stops the run" if self.request.stops_a_run else "esc declines"

    def on_descendant_blur(self) -> None:
        if not self.has_focus_within:
            self.border_subtitle = "tab comes here"

    def on_key(self, event: events.Key) -> None:
        if not (self._choices.has_focus and event.is_printable):
            return
        event.stop()
        key = (event.character or "").lower()
        if key in self._keys and event.time >= self._armed_at:
            self._choose(key)
        else:
            self._armed_at = event.time + ARMING_SECONDS

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        if event.time >= self._armed_at:
            self._choose(self._keys[event.option_index])

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if event.time >= self._armed_at:
            self.post_message(self.Replied(self.request, event.value.strip()))

    def _choose(self, key: str) -> None:
        if key != _TYPE:
            self.post_message(self.Replied(self.request, key))
            return
        self._input.display = True
        self.screen.set_focus(self._input)
