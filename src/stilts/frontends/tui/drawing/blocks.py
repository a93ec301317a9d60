"""What a pane is made of. A block is laid out only when it comes into view."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from rich.segment import Segment
from rich.text import Text
from textual.strip import Strip

from stilts.core.events import ToolStatus
from stilts.frontends.tui.drawing.text import (
    BLANK,
    coloured_diff,
    is_diff,
    literal,
    one_line,
    row_of,
    rows_of,
    without_header,
)

if TYPE_CHECKING:
    from stilts.frontends.tui.drawing.markdown import Stream

_INDENT = Strip([Segment("  ")])
_OUTPUT_ROWS, _DIFF_ROWS, _PROMPT_ROWS, _THOUGHT_ROWS = 2, 14, 12, 3
_MARKS = {
    "running": ("●", "yellow"),
    "done": ("✓", "green"),
    "failed": ("✗", "red"),
}


class Block:
    """Text that is shown whole."""

    def __init__(self, text: str = "", style: str = "", *, spaced: bool = True) -> None:
        """One that is `spaced` has an empty row above it."""
        self.text = text
        self.style = style
        self.spaced = spaced
        self._laid_out: tuple[int, list[Strip]] | None = None

    def rows(self, width: int) -> list[Strip]:
        if not self._laid_out or self._laid_out[0] != width:
            rows = self.lay_out(width)
            self._laid_out = width, [BLANK, *rows] if rows and self.spaced else rows
        return self._laid_out[1]

    def write(self, text: str) -> None:
        if text != self.text:
            self.text = text
            self.changed()

    def changed(self) -> None:
        self._laid_out = None

    def lay_out(self, width: int) -> list[Strip]:
        return rows_of(self.styled(self.text), width) if self.text else []

    def styled(self, text: str) -> Text:
        return coloured_diff(text) if is_diff(text) else literal(text, self.style)


class Answer(Block):
    """The model's words, as Markdown."""

    def __init__(self, text: str = "", *, is_growing: bool = False) -> None:
        super().__init__(text)
        self._is_growing = is_growing
        self._stream: Stream | None = None

    def finish(self) -> None:
        self._is_growing, self._stream = False, None
        self.changed()

    def lay_out(self, width: int) -> list[Strip]:
        from stilts.frontends.tui.drawing import markdown  # The first frame need not wait for it.

        if not self._is_growing:
            return markdown.render(self.text, width)
        if not self._stream or self._stream.width != width:
            self._stream = markdown.Stream(width)
        return self._stream.render(self.text)


class Fold(Block):
    """A title over a text, of which `preview` rows show until it is opened."""

    def __init__(
        self, title: Text, text: str = "", style: str = "", *, preview: int = 0, spaced: bool = True
    ) -> None:
        super().__init__(text, style, spaced=spaced)
        self.title = title
        self.preview = preview
        self.is_open = False

    def set_open(self, is_open: bool) -> None:
        self.is_open = is_open
        self.changed()

    def lay_out(self, width: int) -> list[Strip]:
        title = Text.assemble(("▾ " if self.is_open else "▸ ", "dim"), self.title)
        return [row_of(title, width), *(_INDENT + row for row in self.body(width - 2))]

    def body(self, width: int) -> list[Strip]:
        if not (text := self.text.strip("\n")) or not (self.is_open or self.preview):
            return []
        if self.is_open:
            return rows_of(self.styled(text), width)
        head = "\n".join(text[: (self.preview + 1) * width].split("\n")[: self.preview + 1])
        rows = rows_of(self.styled(head), width)
        if head == text and len(rows) <= self.preview + 1:
            return rows
        lines = text.count("\n") + 1
        more = f"… {lines:,} lines in all" if lines > self.preview else "…"
        return [*rows[: self.preview], row_of(Text(more, "dim"), width)]


class Said(Fold):
    """The user's words. A long paste is folded."""

    def __init__(self, text: str) -> None:
        super().__init__(Text(), text, "bold", preview=_PROMPT_ROWS)

    def lay_out(self, width: int) -> list[Strip]:
        mark, rows = row_of(Text("> ", "bold cyan"), 2), self.body(width - 2)
        return [(_INDENT if n else mark) + row for n, row in enumerate(rows)]


class Thought(Fold):
    """While it grows, its latest rows show."""

    def __init__(self, text: str = "", *, is_growing: bool = False) -> None:
        super().__init__(Text("Thinking", "dim italic"), text, "dim italic")
        self._is_growing = is_growing

    def finish(self) -> None:
        self._is_growing = False
        self.changed()

    def body(self, width: int) -> list[Strip]:
        if self.is_open or not self._is_growing:
            return super().body(width)
        latest = "\n".join(self.text.strip().rsplit("\n", _THOUGHT_ROWS)[-_THOUGHT_ROWS:])
        return rows_of(self.styled(latest), width)[-_THOUGHT_ROWS:]


class Call(Fold):
    """A tool call and its result. Opened, it also shows the arguments that its title had to cut."""

    def __init__(self, name: str, arguments: Mapping[str, Any], agent: str = "") -> None:
        super().__init__(Text(), style="dim")
        self._name = f"{agent}: {name}" if agent else name
        self._arguments = {
            key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            for key, value in arguments.items()
        }
        self.report("running")

    def report(self, status: ToolStatus, output: str = "", diff: str = "") -> None:
        mark, colour = _MARKS.get(status, ("✗", "yellow"))
        shown = list(self._arguments.items())[: 1 if diff else None]
        self.title = Text(" ").join(
            [
                Text(mark, colour),
                one_line(self._name, "bold"),
                *[Text(f"({status})", colour)] * (status not in _MARKS),
                *(one_line(value) for _, value in shown[:1]),
                *(one_line(f"{key}={value}", "dim") for key, value in shown[1:] if value),
            ]
        )
        diff = without_header(diff, self.title.plain)
        self.text, self.preview = diff or output, _DIFF_ROWS if diff else _OUTPUT_ROWS
        self.style = "dim" if status == "done" else colour
        self.changed()

    def body(self, width: int) -> list[Strip]:
        is_cut = self.title.cell_len > width or any("\n" in v for v in self._arguments.values())
        if not (self.is_open and is_cut):
            return super().body(width)
        listed = "\n".join(f"{key}: {value}" for key, value in self._arguments.items())
        return [*rows_of(literal(listed), width), *super().body(width)]
