"""Markdown that may be nested to any depth."""

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, paragraph

MAX_LISTS = 9
"""A list takes two of the parser's 20 levels, and a quote takes one."""


def keep_deep_text(parser: MarkdownIt) -> None:
    """A plug-in. Without it, the parser drops what lies too deep, and all that follows."""
    parser.block.ruler.before("blockquote", "too_deep", _as_paragraph)


def _as_paragraph(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    return state.level >= 2 * MAX_LISTS and paragraph(state, start, end, silent)
