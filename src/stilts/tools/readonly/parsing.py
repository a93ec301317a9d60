"""Reading a command line into words and operators, in a small part of the shell's language.

What runs is written afresh from these, so the shell cannot read the line in another way.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field

from stilts.core.errors import ToolError

_PIECE = r"""(?:'[^']*+'|"(?:\\.|[^"\\])*+"|\\.|[^ \t\r\n'"\\|&;<>()]++)"""
_TOKEN = re.compile(
    rf"""(?P<blank>[ \t\r]+|\\\n|\#[^\n]*)
    |(?P<discard>(?:[12]?>&[12]|[12&]?>>?[ ]*/dev/null)(?![^\s|&;]))
    |(?P<output>[0-9&]?>)
    |(?P<joint>\|\||&&|[|;\n])
    |(?P<input><(?![<(&>])[ \t]*)?(?P<word>{_PIECE}++)""",
    re.VERBOSE | re.DOTALL,
)
_EXPANSION = re.compile(r"`|\$[\w{(\[@*#?!$-]")
_BRACES = re.compile(r"\{[^{},]*(?:,|\.\.)[^{}]*+\}")
_NOT_IN_A_PATTERN = re.compile(r"[^\w*?\[\]!^./:-]+")
_HELD = "'"  # Stands in for a quoted piece, where only the bare ones matter.
_MAX_CHARS = 10_000


@dataclass(frozen=True)
class Word:
    text: str
    pattern: str = ""
    """As the shell is to get it, if it has a wildcard outside quotes."""

    def __str__(self) -> str:
        return self.pattern or shlex.quote(self.text)


@dataclass
class Command:
    words: list[Word] = field(default_factory=list)
    redirections: list[str] = field(default_factory=list)
    joint: str = ";"
    """The operator after it."""


def parse(line: str) -> list[Command]:
    if len(line) > _MAX_CHARS:
        raise ToolError(f"The command is longer than {_MAX_CHARS:,} characters. Shorten it.")
    commands = [Command()]
    for token in _tokens(line):
        command = commands[-1]
        if token["input"]:
            command.redirections.append(f"< {_input(token['word'])}")
        elif token["word"]:
            command.words.append(_word(token["word"]))
        elif token["discard"]:
            command.redirections.append(re.sub("^&(.*)", r"\1 2>&1", token["discard"]))
        elif token["joint"] and command.words:
            command.joint = token["joint"].replace("\n", ";")
            commands.append(Command())
        elif token["joint"] not in (None, "\n"):
            raise ToolError(f"A command is missing before {token['joint']}.")
    if not commands[-1].words and not commands[-1].redirections:
        commands.pop()
    if not commands or not commands[-1].words or commands[-1].joint != ";":
        raise ToolError("A command is missing. Give one such as: ls -l | head")
    return commands


def _tokens(line: str) -> Iterator[re.Match[str]]:
    position = 0
    while position < len(line):
        token = _TOKEN.match(line, position)
        if token is None:
            raise ToolError(_stumble(line[position]))
        if token["output"]:
            raise ToolError("shell cannot write with >. Use write_file, edit_file or run_shell.")
        position = token.end()
        yield token


def _stumble(character: str) -> str:
    if character in "'\"\\":
        return "The command cannot be read. Check its quotes."
    if character == "&":
        return "shell runs nothing in the background. Use run_shell with background: true."
    return "shell has no subshells, substitutions or here-documents. Use run_shell."


def _input(source: str) -> str:
    name = _word(source).text
    if name.startswith(("/dev/tcp/", "/dev/udp/")):
        raise ToolError("shell cannot use the network. Use run_outside.")
    return shlex.quote(name)


def _word(source: str) -> Word:
    text = pattern = bare = ""
    for piece in re.findall(_PIECE, source, re.DOTALL):
        is_bare = piece[0] not in "'\"\\"
        literal = piece if is_bare else _unquoted(piece)
        text += literal
        bare += piece if is_bare else _HELD
        if is_bare:
            pattern += _NOT_IN_A_PATTERN.sub(lambda found: _quoted(found[0]), piece)
        else:
            pattern += _quoted(literal)
    _refuse_expansion(bare.replace(f"${_HELD}", "$$"))
    if _BRACES.search(bare):
        raise ToolError("shell does not expand {a,b}. Write each name out, or use run_shell.")
    return Word(text, pattern if re.search(r"[*?\[]", bare) else "")


def _unquoted(piece: str) -> str:
    if piece[0] == "\\":
        return piece[1].strip("\n")
    if piece[0] == "'":
        return piece[1:-1]
    _refuse_expansion(re.sub(r"\\.", _HELD, piece, flags=re.DOTALL))
    return re.sub(r'\\(?:([$`"\\])|\n)', r"\1", piece[1:-1])


def _quoted(text: str) -> str:
    return "'" + text.replace("'", r"'\''") + "'"


def _refuse_expansion(text: str) -> None:
    if _EXPANSION.search(text):
        raise ToolError("shell does not expand $ or `. Put them in single quotes or use run_shell.")
