"""Asking for one line of text."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen
from textual.widgets import Input

from stilts.frontends.tui.drawing.text import one_line


class Entry(ModalScreen[str]):
    """Its result is None if the user backs out."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,ctrl+c", "dismiss")]

    def __init__(self, title: str, value: str = "") -> None:
        super().__init__()
        self._input = Input(one_line(value).plain)
        self._input.border_title, self._input.border_subtitle = title, "enter accepts · esc cancels"

    def compose(self) -> ComposeResult:
        yield self._input

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value.strip())
