"""A page to read, over the conversation."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.screen import ModalScreen

from stilts.frontends.tui.drawing.blocks import Block
from stilts.frontends.tui.drawing.text import one_line
from stilts.frontends.tui.widgets.pane import Pane


class Reader(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q,f1,ctrl+g,ctrl+c", "dismiss"),
        Binding("up,k", "rows(-1)"),
        Binding("down,j", "rows(1)"),
        Binding("pageup,b", "pane('page(-1)')"),
        Binding("pagedown,space", "pane('page(1)')"),
        Binding("home", "pane('jump(False)')"),
        Binding("end", "pane('jump(True)')"),
    ]

    def __init__(self, title: str, *blocks: Block) -> None:
        super().__init__()
        self.pane = Pane(*blocks).add_class("sheet")
        self.pane.can_focus = False
        self.pane.border_title = Content(one_line(title).plain)
        self.pane.border_subtitle = "esc closes"

    def compose(self) -> ComposeResult:
        yield self.pane

    def action_rows(self, count: int) -> None:
        self.pane.scroll_rows(count)

    async def action_pane(self, action: str) -> None:
        await self.pane.run_action(action)
