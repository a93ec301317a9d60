"""LaTeX in Markdown, as MathML."""

from html import escape

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from math_core import LatexError, LatexToMathML

from stilts.frontends.prose import MATHS, MOST_MATHS_CHARS

_MOST_LINES = 60
_CLOSER = {"$$": "$$", r"\[": r"\]"}
_CONVERTER = LatexToMathML(fancy_error=False)


def maths_plugin(markdown: MarkdownIt) -> None:
    markdown.inline.ruler.before("escape", "maths", _inline)
    markdown.block.ruler.before("fence", "maths", _block, {"alt": ["paragraph", "list"]})


def _inline(state: StateInline, silent: bool) -> bool:
    if not (found := MATHS.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        latex, is_display = found[found.lastindex or 0], found[0][:2] in _CLOSER
        state.push("html_inline", "", 0).content = _converted(latex, found[0], is_display)
    state.pos = found.end()
    return True


def _block(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A formula on lines of its own, any of which might otherwise begin a list or a heading."""
    closer = _CLOSER.get(_line(state, start)[:2])
    if not closer or state.is_code_block(start):
        return False
    source = ""
    for number in range(start, min(end, start + _MOST_LINES)):
        source += f"{_line(state, number)}\n"
        if closer in source[2:] or state.isEmpty(number):
            break
    latex, closed, rest = source[2:].partition(closer)
    if not closed or rest.strip() or len(latex) > MOST_MATHS_CHARS:
        return False
    if not silent:
        state.push("html_block", "", 0).content = _converted(latex, source.strip(), True)
        state.line = number + 1
    return True


def _line(state: StateBlock, number: int) -> str:
    return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]]


def _converted(latex: str, source: str, is_display: bool) -> str:
    """What is not valid LaTeX is shown as it was written."""
    try:
        return _CONVERTER.convert_with_local_state(latex, displaystyle=is_display)
    except LatexError:
        return escape(source)
