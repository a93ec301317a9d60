"""Markdown as rows, at a cost for each frame that does not grow with the answer."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import ClassVar

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich import markdown
from rich.console import Console, ConsoleOptions, JustifyMethod
from rich.style import Style
from rich.syntax import ANSISyntaxTheme, Syntax
from rich.text import Text
from textual.strip import Strip

from stilts.frontends.cli.terminal import plain
from stilts.frontends.prose import CODE, MATHS, keep_as_text
from stilts.frontends.tui.drawing.text import BLANK, coloured_diff, rows_of
from stilts.knowledge.markdown import keep_deep_text

# Without HTML, `List<int>` and `<script>` are text like any other.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_PARSER.use(keep_deep_text)
_PARSER.use(keep_as_text, CODE).use(keep_as_text, MATHS)
_CODE_STYLES: dict[tuple[str, ...], str] = {
    ("Comment",): "dim",
    ("Keyword",): "magenta",
    ("Operator", "Word"): "magenta",
    ("Literal", "String"): "green",
    ("Literal", "Number"): "yellow",
    ("Name", "Builtin"): "cyan",
    ("Name", "Class"): "bold cyan",
    ("Name", "Decorator"): "yellow",
    ("Name", "Function"): "bold cyan",
    ("Name", "Tag"): "cyan",
}
_CODE_THEME = ANSISyntaxTheme({kind: Style.parse(style) for kind, style in _CODE_STYLES.items()})


def render(text: str, width: int) -> list[Strip]:
    return _joined([_rows(block, width) for block in _blocks(text)])


def code_in(text: str) -> list[str]:
    return [token.content for token in _PARSER.parse(text) if token.tag == "code"]


class Stream:
    """Renders a text that grows at its end. Only its last block is read again."""

    def __init__(self, width: int) -> None:
        self.width = width
        self._settled = ""
        self._rows: list[Strip] = []

    def render(self, text: str) -> list[Strip]:
        if not text.startswith(self._settled):
            self._settled, self._rows = "", []
        tail = text[len(self._settled) :]
        if not (blocks := _blocks(tail)):
            return self._rows
        *closed, last = blocks
        if closed and last[0].map:
            self._rows = _joined([self._rows, *(_rows(block, self.width) for block in closed)])
            self._settled += "".join(f"{line}\n" for line in tail.split("\n")[: last[0].map[0]])
        if last[0].type != "fence":
            return _joined([self._rows, _rows(last, self.width)])
        language, lines = _language(last[0]), last[0].content.rstrip().split("\n")
        code = [row for line in lines for row in _code_line(line, language, self.width)]
        return _joined([self._rows, code])


class _Heading(markdown.Heading):
    LEVEL_ALIGN: ClassVar[dict[str, JustifyMethod]] = {}


class _Code(markdown.CodeBlock):
    """With no frame or margin, so that a selection of it can be pasted as it is."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        yield _highlighted(str(self.text).rstrip(), self.lexer_name)


class _Rule(markdown.HorizontalRule):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        yield Text("─" * options.max_width, "dim")


class _Document(markdown.Markdown):
    elements: ClassVar[dict[str, type[markdown.MarkdownElement]]] = markdown.Markdown.elements | {
        "heading_open": _Heading,
        "fence": _Code,
        "code_block": _Code,
        "hr": _Rule,
    }

    def __init__(self, tokens: list[Token]) -> None:
        # Rich's own constructor would build a parser for each block.
        self.parsed, self.hyperlinks = tokens, False
        self.style, self.justify = "none", None
        self.code_theme = self.inline_code_theme = ""
        self.inline_code_lexer = None


def _blocks(text: str) -> list[list[Token]]:
    """The tokens of each top-level block."""
    blocks: list[list[Token]] = []
    for token in _PARSER.parse(plain(text)):
        if token.level == 0 and token.nesting >= 0:
            blocks.append([])
        token.children = token.children and [_shown(child) for child in token.children]
        blocks[-1].append(token)
    return blocks


def _shown(token: Token) -> Token:
    if token.type == "image":
        token = Token("text", "", 0, content=f"[image: {token.content or token.attrs['src']}]")
    elif token.type == "softbreak":
        token.type = "hardbreak"  # Models mean their line ends.
    token.content = plain(token.content)  # An entity may have spelled a control character.
    return token


def _rows(block: list[Token], width: int) -> list[Strip]:
    rows = rows_of(_Document(block), width)
    filled = [n for n, row in enumerate(rows) if row.text.strip()]
    return rows[filled[0] : filled[-1] + 1] if filled else []


def _joined(parts: Sequence[list[Strip]]) -> list[Strip]:
    return [row for part in parts if part for row in (BLANK, *part)][1:]


def _language(fence: Token) -> str:
    return fence.info.partition(" ")[0] or "text"


def _highlighted(code: str, language: str) -> Text:
    if language in ("diff", "patch"):
        return coloured_diff(code)
    text = Syntax("", language, theme=_CODE_THEME).highlight(code)
    text.rstrip()
    text.no_wrap, text.justify = False, None
    return text


@lru_cache(maxsize=4096)
def _code_line(line: str, language: str, width: int) -> list[Strip]:
    return rows_of(_highlighted(line, language), width) or [BLANK]
