"""What Markdown must leave alone in an answer, where code and maths often come unmarked."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline

MOST_MATHS_CHARS = 4_000

_BODY = rf"((?:\\[^`(\[]|[^\\`$]){{1,{MOST_MATHS_CHARS}}}?)"
MATHS = re.compile(
    rf"\$\${_BODY}\$\$|\\\[{_BODY}\\\]|\\\({_BODY}\\\)"
    # Pandoc's rule, which leaves prices alone: no space inside either sign, and no digit after.
    rf"|(?<![A-Za-z0-9$])\$(?!\s){_BODY}(?<![\s(/-])\$(?![A-Za-z0-9{{])"
)
CODE = re.compile(
    r"""
      __[a-z]\w{0,40}?__                     # __init__.py
    | (?<=[\w)\]]) (?: \*(?=[\w(]) | \*\*(?=\d) )  # a*b, x**2
    | (?<=\() \*(?=\))                       # COUNT(*)
    | (?<=/) \*\*(?=/) | (?<=[\s/]) \*(?=\.\w)  # src/**/*.py
    """,
    re.ASCII | re.VERBOSE,
)


def keep_as_text(markdown: MarkdownIt, pattern: re.Pattern[str]) -> None:
    """A plug-in. The pattern must begin at a character that means something in Markdown."""

    def keep(state: StateInline, silent: bool) -> bool:
        if found := pattern.match(state.src, state.pos, state.posMax):
            state.pending += "" if silent else found[0]
            state.pos = found.end()
        return bool(found)

    markdown.inline.ruler.before("escape", pattern.pattern, keep)
