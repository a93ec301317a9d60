"""Where the user types."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Offset
from textual.message import Message
from textual.widgets import TextArea

from stilts.frontends.cli.terminal import plain
from stilts.frontends.tui.completing import Completer
from stilts.frontends.tui.desktop.dropping import dropped_file
from stilts.frontends.tui.history import History
from stilts.frontends.tui.widgets.completions import Completions

_BURST_SECONDS, _NOTCH = 0.008, 3


class Composer(TextArea):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "submit", "Send. During a run, steer it"),
        Binding("ctrl+s", "submit(True)", "Queue the prompt until the run ends"),
        Binding("ctrl+j,shift+enter", "newline", "New line. So does \\ before enter"),
        Binding("up", "vertical(True)", "Earlier prompts, from the first line"),
        Binding("down", "vertical(False)", "Later prompts, from the last line"),
        Binding("tab", "complete", "Complete a /command, a skill or an @file"),
        Binding("ctrl+d", "delete_or_leave", "Leave, if nothing is typed"),
    ]

    @dataclass
    class Submitted(Message):
        text: str
        queues: bool

    @dataclass
    class Wheeled(Message):
        rows: int

    class Left(Message):
        """Tab had nothing to complete."""

    class Mentioning(Message):
        """An @ was typed, so the list of files should be fresh."""

    def __init__(self, menu: Completions) -> None:
        super().__init__(
            highlight_cursor_line=False, placeholder="Ask a question, or ask for a change"
        )
        self.cursor_blink = False  # A repaint would clear some terminals' selection.
        self.completer = Completer()
        self.earlier = History()
        self._menu = menu
        self._dismissed_at: str | None = None
        self._burst, self._last_arrow_at = 0, 0.0
        self._before_burst = (self.text, self.selection, 0)

    def put(self, text: str) -> None:
        self.replace(plain(text), (0, 0), self.document.end)
        self.move_cursor(self.document.end)

    def suggest(self) -> None:
        is_recalled = self.earlier.back and self.text == self.earlier.entries[-self.earlier.back]
        if self._dismissed_at != self.text:
            self._dismissed_at = None
        is_wanted = not is_recalled and self._dismissed_at is None
        self._menu.offer(self.completer.complete(self._before_cursor) if is_wanted else [])

    def dismiss_menu(self) -> None:
        """Until the text changes, so that a list of files that comes late does not reopen it."""
        self._dismissed_at = self.text
        self.suggest()

    def action_submit(self, queues: bool = False) -> None:
        if self._menu.current:
            self.suggest()  # It may not have seen the latest keys.
        if self._before_cursor.endswith("\\") and not queues:
            self.action_delete_left()
            self.action_newline()
        elif self._completes_first():
            return
        elif text := self.text.strip():
            self.earlier.add(text)
            self.clear()
            self.post_message(self.Submitted(text, queues))

    def action_newline(self) -> None:
        self._type("\n")

    def action_complete(self) -> None:
        self._dismissed_at = None
        self.suggest()
        if completion := self._menu.current:
            row, column = self.cursor_location
            self.move_cursor((row, column - completion.replaces), select=True)
            self._type(completion.text)
        else:
            self.post_message(self.Left())

    def action_vertical(self, up: bool) -> None:
        navigator, cursor = self.navigator, self.cursor_location
        at_edge = navigator.is_first_wrapped_line if up else navigator.is_last_wrapped_line
        if self._menu.current:
            (self._menu.action_cursor_up if up else self._menu.action_cursor_down)()
        elif at_edge(cursor) and (text := self.earlier.step(up, self.text)) is not None:
            self.put(text)
        else:
            (self.action_cursor_up if up else self.action_cursor_down)()

    def action_delete_or_leave(self) -> None:
        if self.text:
            self.action_delete_right()
        else:
            self.app.exit()

    def scroll_cursor_visible(self, center: bool = False, animate: bool = False) -> Offset:
        # In the middle of an undo, Textual's cursor may be on a line that is gone.
        if self.cursor_location[0] >= self.document.line_count:
            return Offset()
        return super().scroll_cursor_visible(center, animate)

    async def on_key(self, event: events.Key) -> None:
        # A binding's action would run later, when keys typed after it had changed the text.
        action = _ACTIONS.get(event.key)
        if action:
            event.stop().prevent_default()
            if not (event.key in ("up", "down") and self._is_wheel(event)):
                await self.run_action(action)
        elif event.character == "@":
            self.post_message(self.Mentioning())

    def on_paste(self, event: events.Paste) -> None:
        event.stop().prevent_default()
        text = event.text.replace("\r\n", "\n").replace("\r", "\n")
        dropped = None if self.text else dropped_file(text)
        is_outside = dropped and not Path(dropped).is_relative_to(self.completer.root)
        self._type(f"/attach {dropped}" if is_outside else text)

    def on_text_area_changed(self) -> None:
        self.suggest()

    def on_text_area_selection_changed(self) -> None:
        if self._menu.current:
            self.suggest()

    @property
    def _before_cursor(self) -> str:
        return self.get_text_range((0, 0), self.cursor_location)

    def _type(self, text: str) -> None:
        edit = self.replace(plain(text), *self.selection, maintain_selection_offset=False)
        self.move_cursor(edit.end_location)

    def _completes_first(self) -> bool:
        """Enter takes the menu's choice. A command that needs nothing more is then sent too."""
        if not (completion := self._menu.current):
            return False
        if (typed := self._before_cursor[-completion.replaces :]) == completion.text:
            return False
        self.action_complete()
        name, _, argument = completion.label.partition(" ")
        is_whole = typed.startswith("/") and name.startswith(typed) and argument[:1] in ("", "[")
        return not is_whole

    def _is_wheel(self, arrow: events.Key) -> bool:
        """Without capture, terminals send a notch of the wheel as several arrows at once."""
        if arrow.time - self._last_arrow_at > _BURST_SECONDS:
            self._burst, self._before_burst = 0, (self.text, self.selection, self.earlier.back)
        self._burst, self._last_arrow_at = self._burst + 1, arrow.time
        if self._burst < _NOTCH:
            return False
        text, selection, self.earlier.back = self._before_burst
        if text != self.text:
            self.put(text)
        self.selection = selection
        rows = _NOTCH if self._burst == _NOTCH else 1
        self.post_message(self.Wheeled(-rows if arrow.key == "up" else rows))
        return True


_ACTIONS = {binding.key: binding.action for binding in Binding.make_bindings(Composer.BINDINGS)}
