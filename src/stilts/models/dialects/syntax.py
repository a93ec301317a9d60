"""The body of a call, in each family's syntax."""

import re
from dataclasses import dataclass, field
from typing import Any

from stilts.models.dialects.cursor import Cursor, Markers, Parse
from stilts.models.dialects.literals import WORD, BadSyntaxError, members, more, value

NAME_KEYS = ("name", "tool", "function", "tool_name")
ARGUMENT_KEYS = ("arguments", "args", "parameters")
ENVELOPE_KEYS = (*NAME_KEYS, *ARGUMENT_KEYS, "type", "id")

_NAME = re.compile(r"[\w./-]*")
_PYTHON_LIST = re.compile(r"\[\s*(?:([\w.]+\()|[\w.]*[^\w.\s(])")
_PARAMETER_ENDS = Markers("</parameter>", "\n<parameter=", "</function>", "<function=")
_AFTER_PARAMETER = ("<parameter=", "</function>", "</tool_call>")
_KEY_END = Markers("</arg_key>", "<arg_value>", "</tool_call>")
_ARGUMENT_ENDS = Markers("</arg_value>", "<arg_key>", "</tool_call>")


@dataclass
class Draft:
    """A call as it was written, before it is checked against the tools."""

    name: str = ""
    arguments: Any = field(default_factory=dict)
    tidy: bool = True
    """False for a JSON object that may be mere data with a `name` in it."""


class NoCallError(BadSyntaxError):
    """The text does not even begin as a call."""


def calls(cursor: Cursor, drafts: list[Draft]) -> Parse[None]:
    """Read one call or a list of them. `drafts` is filled as names appear, for error messages."""
    yield from cursor.space()
    if (yield from cursor.take("<function=")):
        yield from function_block(cursor, drafts)
    elif (yield from cursor.sees("{")):
        drafts.append(_from_json((yield from value(cursor))))
    elif not (yield from cursor.sees("[")):
        yield from _named(cursor, drafts)
    elif (start := (yield from cursor.ahead(_PYTHON_LIST, 200))) and start[1]:
        cursor.advance(1)
        while (yield from more(cursor, "]", first=not drafts)):
            yield from _named(cursor, drafts)
    else:
        drafts += map(_from_json, (yield from value(cursor)))


def _from_json(fields: Any) -> Draft:
    if not isinstance(fields, dict):
        raise BadSyntaxError("an object with a name and arguments")
    if isinstance(fields.get("function"), dict):
        fields = fields["function"]
    name_key = next((key for key in NAME_KEYS if isinstance(fields.get(key), str)), None)
    if name_key is None:
        raise BadSyntaxError('the tool\'s "name"')
    for key in ARGUMENT_KEYS:
        if key in fields:
            return Draft(fields[name_key], fields[key], tidy=set(fields) <= set(ENVELOPE_KEYS))
    return Draft(fields[name_key], {k: v for k, v in fields.items() if k != name_key}, tidy=False)


def _named(cursor: Cursor, drafts: list[Draft]) -> Parse[None]:
    """A name and then arguments: Python, Gemma, Mistral and GLM."""
    yield from cursor.take("call:")
    draft = Draft((yield from cursor.run(_NAME)))
    if (yield from cursor.take("[CALL_ID]")):
        yield from cursor.run(WORD)
    yield from cursor.take("[ARGS]")
    yield from cursor.space()
    start = yield from cursor.sees("(", "{", "<arg_", "</tool")
    if not (draft.name and start):
        raise NoCallError("a tool's name and its arguments")
    drafts.append(draft)
    if start in ("(", "{"):
        cursor.advance(1)
        draft.arguments = yield from members(cursor, ")" if start == "(" else "}")
    else:
        yield from _argument_tags(cursor, draft)


def _argument_tags(cursor: Cursor, draft: Draft) -> Parse[None]:
    while not (yield from cursor.sees("</tool")):
        yield from _expect(cursor, "<arg_key>")
        key, end = yield from cursor.until(_KEY_END)
        cursor.unread(end)
        yield from _expect(cursor, "</arg_key>")
        yield from _expect(cursor, "<arg_value>")
        draft.arguments[key.strip()] = yield from _argument_value(cursor)
        yield from cursor.space()


def _argument_value(cursor: Cursor) -> Parse[str]:
    parts: list[str] = []
    while (end := (yield from cursor.pour(_ARGUMENT_ENDS, parts.append))) != "</arg_value>":
        end += yield from cursor.space()
        if "<arg_key>" in end or (yield from _at_call_or_end(cursor, "<tool_call>")):
            cursor.unread(end)
            raise BadSyntaxError("</arg_value>")
        parts.append(end)
    return "".join(parts)


def function_block(cursor: Cursor, drafts: list[Draft]) -> Parse[None]:
    """What follows `<function=`: Qwen's parameter tags, or Llama's JSON object."""
    draft = Draft((yield from cursor.run(_NAME)))
    if not (draft.name and (yield from cursor.take(">"))):
        raise NoCallError("a tool's name")
    drafts.append(draft)
    yield from cursor.space()
    if (yield from cursor.sees("{")):
        draft.arguments = yield from value(cursor)
        yield from cursor.space()
        yield from cursor.take("</function>")
        return
    while (yield from cursor.take("<parameter=")):
        key = yield from cursor.run(_NAME)
        yield from _expect(cursor, ">")
        draft.arguments[key] = yield from _parameter_value(cursor)
        yield from cursor.space()
    if not (yield from cursor.sees("</tool_call>")):
        yield from _expect(cursor, "</function>")


def _parameter_value(cursor: Cursor) -> Parse[str]:
    """Raw text. A tag ends it only where the call could really go on from there."""
    parts: list[str] = []
    quoted_blocks = 0
    while end := (yield from cursor.pour(_PARAMETER_ENDS, parts.append)):
        gap = (yield from cursor.space()) if end.startswith("</") else ""
        if end == "<function=":
            quoted_blocks += bool(parts) and parts[-1].endswith("\n")
        elif quoted_blocks:
            quoted_blocks -= end == "</function>"
        elif end == "</parameter>":
            if (yield from _at_call_or_end(cursor, *_AFTER_PARAMETER)):
                break
        elif not gap and end != "</function>":
            cursor.unread(end)
            parts.append("\n")
            break
        elif (yield from _at_call_or_end(cursor, "</tool_call>", "<function=")):
            cursor.unread(end + gap)
            break
        cursor.unread(gap)
        parts.append(end)
    text = "".join(parts)
    newline = "\r\n" if text.startswith("\r\n") else "\n"
    return text.removeprefix(newline).removesuffix(newline)


def _at_call_or_end(cursor: Cursor, *tags: str) -> Parse[bool]:
    return bool((yield from cursor.sees(*tags))) or not (yield from cursor.peek())


def _expect(cursor: Cursor, tag: str) -> Parse[None]:
    yield from cursor.space()
    if not (yield from cursor.take(tag)):
        raise BadSyntaxError(tag)
