"""Whether a sed or awk script only prints."""

import re

# Within brackets, a delimiter is an ordinary character.
_BRACKETS = r"\[\^?+\]?+(?:\[:\w+:\]|(?!\[[:.=])[^\]\n])*+\]"
_DELIMITER = r"[/|#,:;@!%~_+=]"


def _pattern(end: str) -> str:
    return rf"(?:\\.|{_BRACKETS}|(?!{end})[^\\\[\n])*+{end}"


def _replacement(end: str) -> str:
    return rf"(?:\\[\s\S]|(?!{end})[^\\\n])*+{end}"


def _address(name: str) -> str:
    own = rf"\\(?P<{name}>{_DELIMITER}){_pattern(f'(?P={name})')}"
    return rf"(?:[+~]?\d++(?:~\d++)?|\$|(?:/{_pattern('/')}|{own})[IM]*+)"


_SED_COMMAND = re.compile(
    rf"""[\s;]*+(?:{_address("first")}(?:[ ]*,[ ]*{_address("last")})?)?[ !]*+
    (?: \{{
      | (?: s(?P<s>{_DELIMITER}){_pattern("(?P=s)")}{_replacement("(?P=s)")}[gpiImM\d]*+
          | y(?P<y>{_DELIMITER}){_replacement("(?P=y)")}{_replacement("(?P=y)")}
          | [}}=dDgGhHnNpPxzF] | [lqQ][ ]*+\d*+ | [:btT][ ]*+\w*+
          | [aic][ \\][^\\\n]++(?=\n|\Z)
        )[ ]*+(?=[;}}\n]|\Z)
    )[\s;]*+""",
    re.VERBOSE,
)

_AWK_TOKEN = re.compile(r'"(?:\\.|[^"\\])*+"|#[^\n]*|(?:,|&&|\|\|)\s*|\\\n|\+\+|--|[\w.]+|\S|\n')
_AWK_REGEX = re.compile(rf"/{_pattern('/')}")
_AWK_OPERAND = re.compile(r'(?!(?:printf?|return|case|do|else)$)[\w."\])]|\+\+|--')
_AWK_RUNS = re.compile(r"system[\s\\]*\(")


def sed_only_prints(script: str) -> bool:
    """Only known commands pass, so w, e and the flags of those names do not."""
    position = 0
    while command := _SED_COMMAND.match(script, position):
        position = command.end()
    return position == len(script)


def awk_only_prints(program: str) -> bool:
    """It has no system(), no pipe, no @ directive, and no > that belongs to a print."""
    position = depth = 0
    printing_at: int | None = None
    previous = ""
    while found := _AWK_TOKEN.search(program, position):
        # After an operand, a slash divides.
        if not _AWK_OPERAND.match(previous):
            found = _AWK_REGEX.match(program, found.start()) or found
        token, position = found[0], found.end()
        if token in ("|", "@") or (token == ">" and depth == printing_at):
            return False
        depth += (token in ("(", "[")) - (token in (")", "]"))
        if token in ("print", "printf"):
            printing_at = depth
        elif token in (";", "}", "\n"):
            printing_at = None
        previous = previous if token == "\\\n" else token
    return not _AWK_RUNS.search(program)
