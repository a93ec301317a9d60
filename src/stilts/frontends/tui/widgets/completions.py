"""The menu above the composer. It never has the focus: the composer moves through it."""

from rich.text import Text

from stilts.frontends.tui.completing import Completion
from stilts.frontends.tui.drawing.text import one_line
from stilts.frontends.tui.widgets.menu import Menu


class Completions(Menu, can_focus=False):
    def __init__(self) -> None:
        super().__init__()
        self.display = False
        self._offered: list[Completion] = []

    @property
    def current(self) -> Completion | None:
        return self._offered[self.highlighted or 0] if self._offered else None

    def offer(self, completions: list[Completion]) -> None:
        if completions == self._offered:
            return
        self._offered, self.display = completions, bool(completions)
        width = max((len(each.label) for each in completions if each.about), default=0) + 2
        self.set_options(
            Text.assemble(one_line(c.label), " " * (width - len(c.label)), one_line(c.about, "dim"))
            for c in completions
        )
        self.highlighted = 0 if completions else None
