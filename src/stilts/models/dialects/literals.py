"""Values as models write them: JSON, Python literals, Gemma's quote token, or a mixture.

Nothing is evaluated, and nothing that was left open is closed.
"""

import json
import re
from typing import Any

from stilts.models.dialects.cursor import Cursor, Markers, Parse

WORD = re.compile(r"[\w.+-]*")

_TOKEN = '<|"|>'
_TOKEN_ENDS = Markers(_TOKEN, "<tool_call|>")
_STRING_ENDS = {
    '"""': Markers('"""', "\\"),
    "'''": Markers("'''", "\\"),
    '"': Markers('"', _TOKEN, "\\"),
    "'": Markers("'", "\\"),
}
_QUOTES = (_TOKEN, *_STRING_ENDS)
_ESCAPE = re.compile(r"""(?:\\u[0-9a-fA-F]{4})+|\\["'\\/bfnrt]""")
_PLAIN_CLOSE = re.compile(r"""["'](?=\s*(?:,\s*\w+\s*:|[}\]][}\]\s]*$))""")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,30})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
_CONSTANTS = {"true": True, "false": False, "null": None, "none": None}
_MAX_DEPTH = 40


class BadSyntaxError(Exception):
    """The message says what was expected."""


def value(cursor: Cursor, depth: int = 0) -> Parse[Any]:
    if depth > _MAX_DEPTH:
        raise BadSyntaxError("less nesting")
    yield from cursor.space()
    if quote := (yield from cursor.take(*_QUOTES)):
        return (yield from _string(cursor, quote))
    if (yield from cursor.take("{")):
        return (yield from members(cursor, "}", depth))
    if (yield from cursor.take("[")):
        items: list[Any] = []
        while (yield from more(cursor, "]", first=not items)):
            items.append((yield from value(cursor, depth + 1)))
        return items
    word = yield from cursor.run(WORD)
    if word.lower() in _CONSTANTS:
        return _CONSTANTS[word.lower()]
    if _NUMBER.fullmatch(word):
        return json.loads(word)
    raise BadSyntaxError("a quoted string or another plain value")


def members(cursor: Cursor, closer: str, depth: int = 0) -> Parse[dict[str, Any]]:
    """Keys and values, up to and including `closer`."""
    found: dict[str, Any] = {}
    while (yield from more(cursor, closer, first=not found)):
        quote = yield from cursor.take(*_QUOTES)
        key = yield from (_string(cursor, quote) if quote else cursor.run(WORD))
        yield from cursor.space()
        if not (key and (yield from cursor.take(":", "="))):
            raise BadSyntaxError("a key and its value")
        found[key] = yield from value(cursor, depth + 1)
        yield from cursor.space()
        # Only the last brace is missing: the arguments are whole, and the model ended the call.
        if depth == 0 and isinstance(found[key], dict) and (yield from cursor.sees("</tool")):
            break
    return found


def more(cursor: Cursor, closer: str, *, first: bool) -> Parse[bool]:
    """Step to the next item of a list, or past its end."""
    yield from cursor.space()
    separated = first or (yield from cursor.take(","))
    yield from cursor.space()
    if (yield from cursor.take(closer)):
        return False
    if not separated:
        raise BadSyntaxError(f"a comma or {closer}")
    return True


def _string(cursor: Cursor, quote: str) -> Parse[str]:
    if quote == _TOKEN:
        return (yield from _token_string(cursor))
    parts: list[str] = []
    while (end := (yield from cursor.pour(_STRING_ENDS[quote], parts.append))) == "\\":
        yield from cursor.peek()
        parts += (end, cursor.advance(1))
    if not end:
        raise BadSyntaxError("a closing quote")
    return _ESCAPE.sub(lambda escape: _unescape(escape[0], quote), "".join(parts))


def _unescape(escape: str, quote: str) -> str:
    if escape == "\\'":
        return escape if quote == '"' else "'"
    text: str = json.loads(f'"{escape}"')
    return text.encode(errors="replace").decode()  # Half a surrogate pair cannot be stored.


def _token_string(cursor: Cursor) -> Parse[str]:
    """Gemma's strings have no escapes, and it sometimes closes one with an ordinary quote."""
    text, end = yield from cursor.until(_TOKEN_ENDS)
    if end == _TOKEN and (yield from cursor.peek()) in ",:}]) \n":
        return text
    if end and (close := _PLAIN_CLOSE.search(text)):
        cursor.unread(text[close.end() :] + end)
        return text[: close.start()]
    cursor.unread(end)
    raise BadSyntaxError("a closing quote")
