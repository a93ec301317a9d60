"""Foreign text as rows. It is never read as markup, and its control characters are spelled out."""

import re

from rich.console import Console, RenderableType
from rich.style import Style
from rich.text import Text
from rich.theme import Theme
from textual.strip import Strip

from stilts.frontends.cli.terminal import plain

BLANK = Strip([])

_STYLES = {
    "markdown.code": "cyan",
    "markdown.code_block": "none",
    "markdown.block_quote": "italic",
    "markdown.h1": "bold underline magenta",
    "markdown.h2": "bold magenta",
    "markdown.h3": "bold",
    "markdown.h4": "bold italic",
    "markdown.link": "underline",
    "markdown.link_url": "dim",
    "markdown.table.border": "dim",
    "markdown.table.header": "bold",
}
_CONSOLE = Console(theme=Theme(_STYLES), markup=False, emoji=False, highlight=False, tab_size=4)
_HEADER = re.compile(r"--- .+\n\+\+\+ b/(.+)\n(?=@@ -)")
_DIFF_STYLES = {"+++": "bold", "---": "bold", "@@ ": "cyan", "+": "green", "-": "red"}


def literal(text: str, style: str = "") -> Text:
    # Textual would take the name of a colour for the web's colour, not the terminal's.
    return Text.assemble((plain(text), Style.parse(style)))


def one_line(text: str, style: str = "") -> Text:
    return literal(" ".join(text[:1000].split()), style)


def coloured_diff(diff: str) -> Text:
    return Text("\n").join(
        Text(line, _DIFF_STYLES.get(line[:3]) or _DIFF_STYLES.get(line[:1], ""))
        for line in plain(diff).split("\n")
    )


def is_diff(text: str) -> bool:
    return text.startswith(("--- ", "diff --git ", "@@ -"))


def without_header(diff: str, title: str) -> str:
    """Rows are few, and a diff need not name its one file again if the title does."""
    header = _HEADER.match(diff)
    if header and header[1] in title.split() and "\n+++ " not in diff[header.end() :]:
        return diff[header.end() :].rstrip()
    return diff


def rows_of(renderable: RenderableType, width: int) -> list[Strip]:
    options = _CONSOLE.options.update_width(max(width, 1))
    return [Strip(line) for line in _CONSOLE.render_lines(renderable, options, pad=False)]


def row_of(text: Text, width: int) -> Strip:
    """Cut to the width."""
    cut = text.copy()
    cut.no_wrap, cut.overflow = True, "ellipsis"
    return next(iter(rows_of(cut, width)), BLANK)


def amount(count: float) -> str:
    return f"{count / 1000:.1f}k" if count >= 1000 else f"{count:.0f}"


def bar(share: float, cells: int, style: str) -> Text:
    filled = round(min(max(share, 0), 1) * cells)
    return literal("━" * filled, style) + literal("─" * (cells - filled), "dim")
