"""Lines that a model writes in place of text it did not care to repeat."""

import re

_MAX_LENGTH = 160

_COMMENT = re.compile(r"(?:^|\s)(?:#|//|\{?/\*|<!--|--|;|%)(.*)")
_ELLIPSIS = re.compile(r"\.\.\.|…")
_SPREAD = re.compile(r"[\[({ ]*\.\.\.\w+[\])},; ]*")

_THING = (
    r"(?:code|file|function|method|class|module|implementation|logic|content|import|test|script"
    r"|program|component|config|configuration|document|definition|body|line|setting|route|style"
    r"|field|case|section|text)(?:s|es)?"
)
_LEAD = r"(?:(?:keep|insert|and|all|the|your) )*"
_REST = rf"{_LEAD}(?:rest|remainder) of"
_OLD = rf"{_LEAD}(?:existing|previous|original|other|remaining|unchanged)"
_SAME = (
    r"(?:(?:is|are|remains?|stays?|left|kept) )?"
    r"(?:unchanged|untouched|(?:the )?same(?: as (?:before|above))?|as (?:before|is)"
    r"|(?:omitted|truncated)(?: for brevity)?)"
)
_TAIL = rf"(?:{_SAME}|(?:goes |go )?here|continues|follows|remains?)"

_IN_ANY_LINE = re.compile(rf"{_REST} (?:\w+ ){{0,3}}{_THING} {_TAIL}")
_IN_A_COMMENT = re.compile(
    rf"{_OLD} (?:\w+ ){{0,2}}{_THING} {_TAIL}"
    rf"|{_LEAD}(?:code|rest|everything else) {_SAME}"
    rf"|{_REST} (?:\w+ ){{1,4}}{_SAME}"
    rf"|{_REST} (?:\w+ ){{0,2}}(?:code|file|function|method|class|implementation)s?"
    r"|keep (?:the )?existing code|(?:\w+ ){0,3}omitted for brevity"
)
_WITH_AN_ELLIPSIS = re.compile(
    rf"{_REST}(?: \w+){{1,6}}|{_OLD} (?:\w+ ){{0,2}}{_THING}(?: \w+){{0,3}}"
    rf"|(?:\w+ ){{0,3}}(?:unchanged|same as before)|{_SAME}"
)


def new_placeholder(before: str, after: str) -> str | None:
    """The first placeholder line that a change adds."""
    known = {line.strip() for line in before.split("\n")}
    shrinks = after.count("\n") < before.count("\n")
    added = (line for line in map(str.strip, after.split("\n")) if line not in known)
    return next((line for line in added if _is_placeholder(line, shrinks)), None)


def _is_placeholder(line: str, shrinks: bool) -> bool:
    if len(line) > _MAX_LENGTH or any(quote in line for quote in "\"'`"):
        return False
    comment = _COMMENT.search(line)
    words = " ".join(re.findall(r"\w+", comment[1] if comment else line)).lower()
    if _ELLIPSIS.search(line) and not _SPREAD.fullmatch(line):
        if not words:
            # Alone it is a Python body; as a comment it is suspect only where lines vanish.
            return shrinks and _COMMENT.match(line) is not None
        patterns = [_IN_ANY_LINE, _IN_A_COMMENT, _WITH_AN_ELLIPSIS]
    elif line.endswith("."):
        # A wrapped sentence may end "rest of the file.", but it does not start with a capital.
        whole_sentence = comment and comment[1].strip()[:1].isupper()
        patterns = [_IN_ANY_LINE, _IN_A_COMMENT] if whole_sentence else []
    elif comment or line.startswith(("[", "(", "<")):
        patterns = [_IN_ANY_LINE, _IN_A_COMMENT]
    else:
        patterns = [_IN_ANY_LINE]
    return any(pattern.fullmatch(words) for pattern in patterns)
