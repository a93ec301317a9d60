"""A few lines that change often."""

from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget

from stilts.frontends.tui.drawing.text import BLANK, row_of


class Lines(Widget):
    """Each is cut to the width. The screen is laid out anew only when their number changes."""

    ALLOW_SELECT = False

    def __init__(self, *lines: Text) -> None:
        super().__init__()
        self._lines = lines
        self.styles.height = len(lines)

    @property
    def text(self) -> str:
        return "\n".join(line.plain for line in self._lines)

    def show(self, *lines: Text) -> None:
        if lines != self._lines:
            if len(lines) != len(self._lines):
                self.styles.height = len(lines)
            self._lines = lines
            self.refresh()

    def render_line(self, y: int) -> Strip:
        row = row_of(self._lines[y], self.size.width) if y < len(self._lines) else BLANK
        return row.adjust_cell_length(self.size.width).apply_style(self.rich_style)
