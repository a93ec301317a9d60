"""Finding a session to resume."""

import time
from typing import TYPE_CHECKING, ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input

from stilts.frontends.tui.drawing.text import one_line
from stilts.frontends.tui.screens.entry import Entry
from stilts.frontends.tui.widgets.menu import Menu

if TYPE_CHECKING:
    from stilts.app.overview import Overview, Resumable


class SessionPicker(ModalScreen[str]):
    """Its result is a session's id."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "resume", "Resume it", priority=True),
        Binding("ctrl+n", "name", "Name it"),
        Binding("tab", "widen", "List every folder's sessions, or this one's"),
        Binding("escape,ctrl+c", "dismiss", "Close"),
        Binding("up", "move('cursor_up')"),
        Binding("down", "move('cursor_down')"),
        Binding("pageup", "move('page_up')"),
        Binding("pagedown", "move('page_down')"),
    ]

    def __init__(self, overview: "Overview") -> None:
        super().__init__()
        self._overview = overview
        self._everywhere = False
        self._all: list[Resumable] = []
        self._found: list[Resumable] = []
        self._search = Input(placeholder="Search names and what was said", compact=True)
        self._rows = Menu()
        self._rows.can_focus = False
        self._sheet = Vertical(self._search, self._rows, classes="sheet")

    def compose(self) -> ComposeResult:
        yield self._sheet

    def on_mount(self) -> None:
        self._load()

    def on_input_changed(self) -> None:
        self._filter()

    def on_option_list_option_selected(self) -> None:
        self.action_resume()

    async def action_move(self, action: str) -> None:
        await self._rows.run_action(action)

    def action_resume(self) -> None:
        if self._rows.highlighted is not None and self._found:
            self.dismiss(self._found[self._rows.highlighted].info.id)

    def action_widen(self) -> None:
        self._everywhere = not self._everywhere
        self._load()

    @work
    async def action_name(self) -> None:
        if (at := self._rows.highlighted) is not None and self._found:
            info = self._found[at].info
            if (name := await self.app.push_screen_wait(Entry("Name", info.name))) is not None:
                self._overview.rename(info, name)
                self._load()

    def _load(self) -> None:
        here, there = ("this folder", "every folder")[:: -1 if self._everywhere else 1]
        self._sheet.border_title = f"Sessions in {here}"
        self._sheet.border_subtitle = f"enter resume · ctrl+n name · tab {there} · esc"
        self._all = self._overview.resumable(everywhere=self._everywhere)
        self._filter()

    def _filter(self) -> None:
        words = self._search.value.casefold().split()
        texts = ((s, f"{s.info.id} {s.title} {s.said}".casefold()) for s in self._all)
        self._found = [each for each, text in texts if all(word in text for word in words)]
        self._rows.set_options([*map(self._row, self._found)] or [Text("No session.", "dim")])
        self._rows.highlighted = 0 if self._found else None

    def _row(self, each: "Resumable") -> Text:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(each.info.updated))
        folder = one_line(each.info.workspace * self._everywhere, "dim")
        title = one_line(each.title, "bold" if each.info.name else "")
        return Text("  ").join([Text(when, "dim"), title, folder])
