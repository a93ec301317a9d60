"""A scrolling column of blocks, whose cost depends on its height and not on its length."""

from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import ClassVar

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.selection import Selection
from textual.strip import Strip
from textual.widget import Widget

from stilts.frontends.tui.drawing.blocks import Block, Fold
from stilts.frontends.tui.drawing.text import BLANK

Place = tuple[int, int]
"""A block, and a row of it. Unlike a row's number, it holds when what is above it changes."""

_WHEEL_ROWS = 3
_REVERSE = Style(reverse=True)
_MORE = Strip([Segment(" ↓ more: pgdn ", _REVERSE)])


class Pane(Widget, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "choose(-1)", "Select the block above"),
        Binding("down", "choose(1)", "Select the block below"),
        Binding("enter,space", "fold", "Open or close it"),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home", "jump(False)", "Go to the start"),
        Binding("end", "jump(True)", "Go to the end"),
    ]

    class Opened(Message):
        """A block was opened."""

    def __init__(self, *blocks: Block, follows: bool = False, id: str | None = None) -> None:
        """One that `follows` stays at its end as it grows, until it is scrolled back."""
        super().__init__(id=id)
        self.blocks = list(blocks)
        self._follows = follows
        self._top: Place | None = None if follows else (0, 0)
        self._chosen: int | None = None
        self._shown: list[tuple[int, Strip]] = []

    @property
    def chosen(self) -> Block | None:
        return None if self._chosen is None else self.blocks[self._chosen]

    @property
    def text(self) -> str:
        """What is in view."""
        return "\n".join(row.text.rstrip() for _, row in self._shown)

    @property
    def overflows(self) -> bool:
        return self._moved((len(self.blocks), 0), -self.size.height) > self._moved((0, 0), 0)

    def add(self, block: Block) -> None:
        self.blocks.append(block)
        self.redraw()

    def redraw(self) -> None:
        """Call it when blocks have changed. Only the rows that differ are painted."""
        width, height = self.size
        if not width:
            return
        end = self._moved((len(self.blocks), 0), -height)
        if self._top is not None and self._top >= end:
            self._top = None if self._follows else end
        top = end if self._top is None else self._top
        shown = list(islice(self._rows_from(top), height))
        if top < end and shown:
            index, last = shown[-1]
            shown[-1] = index, last.adjust_cell_length(max(width - _MORE.cell_length, 0)) + _MORE
        before, self._shown = self._shown, shown
        for y, (old, new) in enumerate(zip_longest(before, shown)):
            if old != new:
                self.refresh(Region(0, y, width, 1))

    def scroll_rows(self, count: int) -> None:
        self._top = self._moved(self._first_in_view(), count)
        self.screen.clear_selection()
        self.redraw()

    def action_page(self, direction: int) -> None:
        self.scroll_rows(direction * max(self.size.height - 2, 1))

    def action_jump(self, to_end: bool) -> None:
        self._top, self._chosen = (len(self.blocks) if to_end else 0, 0), None
        self.redraw()

    def action_choose(self, step: int) -> None:
        if self._chosen is not None:
            start = self._chosen + step
        else:
            start = self._shown[-1 if self._follows else 0][0] if self._shown else 0
            step = -1 if self._follows else 1
        onward = range(start, len(self.blocks) if step > 0 else -1, step)
        self._chosen = next((index for index in onward if self._rows(index)), self._chosen)
        if self._chosen is not None:
            self._reveal(self._chosen)

    def unchoose(self) -> None:
        self._chosen = None
        self.redraw()

    def action_fold(self) -> None:
        """The selected block or, with none, the last in view that folds."""
        folds = (n for n, _ in reversed(self._shown) if isinstance(self.blocks[n], Fold))
        if (index := next(folds, None) if self._chosen is None else self._chosen) is not None:
            self._toggle(index)

    def action_fold_all(self) -> None:
        folds = [block for block in self.blocks if isinstance(block, Fold)]
        opens = not all(fold.is_open for fold in folds)
        for fold in folds:
            fold.set_open(opens)
        self.post_message(self.Opened())
        self._top = self._top and (self._top[0], 0)
        self.redraw()

    def on_focus(self) -> None:
        for other in self.screen.query(Pane):
            if other is not self:
                other.unchoose()
        if self._chosen is None:
            self.action_choose(0)

    def on_resize(self) -> None:
        self.redraw()

    def on_show(self) -> None:
        self.redraw()

    def on_click(self, event: events.Click) -> None:
        at = event.get_content_offset(self)
        if at is not None and at.y < len(self._shown) and not self.text_selection:
            self._toggle(self._shown[at.y][0])

    def on_mouse_scroll_up(self) -> None:
        self.scroll_rows(-_WHEEL_ROWS)

    def on_mouse_scroll_down(self) -> None:
        self.scroll_rows(_WHEEL_ROWS)

    def focus_on_click(self) -> bool:
        return False

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return sum(len(block.rows(width)) for block in self.blocks)

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        return selection.extract(self.text), "\n"

    def render_line(self, y: int) -> Strip:
        row = self._shown[y][1] if y < len(self._shown) else BLANK
        if self.text_selection and (span := self.text_selection.get_span(y)):
            start, end = (cell_len(row.text if n < 0 else row.text[:n]) for n in span)
            row = row.crop(0, start) + row.crop(start, end).apply_style(_REVERSE) + row.crop(end)
        row = row.adjust_cell_length(self.size.width).apply_style(self.rich_style)
        return row.apply_offsets(0, y) if self.app.has_class("captured") else row

    def _rows(self, index: int) -> list[Strip]:
        return self.blocks[index].rows(self.size.width) if index < len(self.blocks) else []

    def _rows_from(self, place: Place) -> Iterator[tuple[int, Strip]]:
        first, skipped = place
        for index in range(first, len(self.blocks)):
            rows, title = self._rows(index), int(self.blocks[index].spaced)
            for n in range(skipped if index == first else 0, len(rows)):
                is_marked = (index, n) == (self._chosen, title)
                yield index, rows[n].apply_style(_REVERSE) if is_marked else rows[n]

    def _moved(self, place: Place, count: int) -> Place:
        index, row = place
        row = min(row, len(self._rows(index))) + count
        while row < 0 and index > 0:
            index -= 1
            row += len(self._rows(index))
        while index < len(self.blocks) and row >= len(self._rows(index)):
            row -= len(self._rows(index))
            index += 1
        return index, max(row, 0)

    def _first_in_view(self) -> Place:
        return self._top or self._moved((len(self.blocks), 0), -self.size.height)

    def _toggle(self, index: int) -> None:
        if isinstance(fold := self.blocks[index], Fold):
            self._top = self._first_in_view()
            fold.set_open(not fold.is_open)
            self.post_message(self.Opened())
            self._reveal(index)

    def _reveal(self, index: int) -> None:
        """Scroll as little as shows the block, or at least its start."""
        lowest = self._moved((index + 1, 0), 1 - self.size.height)
        self._top = min(max(self._first_in_view(), lowest), (index, 0))
        self.redraw()
