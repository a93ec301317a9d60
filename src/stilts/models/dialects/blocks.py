"""Where a call begins and ends, and whether it is meant or only shown as an example."""

import re
from dataclasses import dataclass

from stilts.models.dialects import syntax
from stilts.models.dialects.checking import Menu, Outcome, malformed, truncated
from stilts.models.dialects.cursor import Cursor, Markers, Parse
from stilts.models.dialects.literals import BadSyntaxError, value
from stilts.models.dialects.syntax import ENVELOPE_KEYS, Draft, NoCallError

CLOSERS = {
    "<tool>": "</tool>",
    "<tool_call>": "</tool_call>",
    "<|tool_call>": "<tool_call|>",
    "<|tool_call_start|>": "<|tool_call_end|>",
    "<function=": "</function>",
    "<|python_tag|>": "<|eom_id|>",
    "[TOOL_CALLS]": "",
}
"""Each marker that opens a call, and the one that closes it."""
END_TOKENS = ("<|eom_id|>", "<|eot_id|>", "<|im_end|>", "<|end|>", "<|call|>", "<|return|>")
RESULT_OPENERS = (
    "<tool_response>",
    "<tool_result>",
    "<tool_output>",
    "<|tool_response>",
    "<|tool_response_start|>",
    "<|observation|>",
    "[TOOL_RESULTS]",
    "<|start|>functions.",
    "<|im_start|>",
    "<|start_header_id|>",
)

_BLANKS = re.compile(r"[ \t]*")
_LANGUAGE = re.compile(r"\w*")
_FIRST_KEY = re.compile(r"""(?:\[\s*)?\{\s*["']?+(\w*)["':}]|(?:\[\s*)?[^\s\[{]""")
_WRITTEN_NAME = re.compile(r"""name["']\s*:\s*["']([\w.-]+)""")


@dataclass(frozen=True)
class Block:
    raw: str
    outcomes: list[Outcome] | None
    """None if the text is prose after all."""


def tagged(cursor: Cursor, menu: Menu, opener: str, *, mid_sentence: bool) -> Parse[Block]:
    """Read the block after `opener`."""
    closer = CLOSERS[opener]
    drafts: list[Draft] = []
    cursor.record()
    try:
        yield from _body(cursor, opener, drafts)
    except BadSyntaxError as error:
        if mid_sentence and isinstance(error, NoCallError):
            cursor.unread(cursor.recorded())
            return Block(opener, None)
        # What is left of a broken call is its arguments, so no call is looked for in it.
        rest, end = yield from cursor.until(Markers(closer or opener))
        cursor.unread("" if closer else end)
        raw = opener + cursor.recorded()
        closed = bool(end) or raw.rstrip().endswith(closer or opener)
        if mid_sentence and rest and not closed and _WRITTEN_NAME.search(raw) is None:
            return Block(raw, None)
        name = drafts[-1].name if drafts else _written_name(raw)
        outcomes: list[Outcome] = [malformed(name, str(error)) if closed else truncated(name)]
    else:
        raw = opener + cursor.recorded()
        outcomes = [menu.check(draft) for draft in drafts]
    if mid_sentence and (yield from _sentence_goes_on(cursor)):
        return Block(raw, None)
    return Block(raw, outcomes)


def _body(cursor: Cursor, opener: str, drafts: list[Draft]) -> Parse[None]:
    if opener == "<function=":
        yield from syntax.function_block(cursor, drafts)
        yield from _close(cursor, "</tool_call>")
        return
    yield from cursor.space()
    if fenced := (yield from cursor.take("```")):
        yield from cursor.run(_LANGUAGE)
    yield from syntax.calls(cursor, drafts)
    while CLOSERS[opener] and (yield from _another(cursor)):
        yield from syntax.calls(cursor, drafts)
    if fenced:
        yield from cursor.space()
        yield from cursor.take("```")
    yield from _close(cursor, CLOSERS[opener], "</tool_call>", "</tool>")


def _another(cursor: Cursor) -> Parse[bool]:
    gap = yield from cursor.space()
    gap += yield from cursor.take(",", ";")
    gap += yield from cursor.space()
    if (yield from cursor.sees("{", "<function=")):
        return True
    cursor.unread(gap)
    return False


def _close(cursor: Cursor, *closers: str) -> Parse[None]:
    """A whole call needs no closing tag, as servers eat it. One brace too many is forgiven."""
    gap = yield from cursor.space()
    if (yield from cursor.take(*(brace + c for c in closers if c for brace in ("", "}", "}\n")))):
        return
    cursor.unread(gap)
    if not gap and (yield from cursor.sees('"', "'", "}", "\\")):
        raise BadSyntaxError("the end of the call")


def _sentence_goes_on(cursor: Cursor) -> Parse[bool]:
    gap = yield from cursor.run(_BLANKS)
    ends = yield from cursor.sees("\n", "\r", "<", "[TOOL_")
    goes_on = not ends and bool((yield from cursor.peek()))
    cursor.unread(gap)
    return goes_on


def _written_name(raw: str) -> str:
    match = _WRITTEN_NAME.search(raw)
    return match[1] if match else ""


def addressed(cursor: Cursor, menu: Menu, recipient: str) -> Parse[Block]:
    """The arguments of a gpt-oss message whose header names a tool."""
    cursor.record()
    try:
        outcome = menu.check(Draft(recipient, (yield from value(cursor))))
    except BadSyntaxError as error:
        _, end = yield from cursor.until(Markers(*END_TOKENS))
        name = menu.find(recipient)
        outcome = malformed(name, str(error)) if end else truncated(name)
    return Block(cursor.recorded(), [outcome])


def untagged(cursor: Cursor, menu: Menu) -> Parse[Block | None]:
    """Calls to known tools that are the whole answer, bare or fenced. Otherwise read nothing."""
    drafts: list[Draft] = []
    outcomes: list[Outcome] = []
    cursor.record()
    try:
        if (yield from _untagged_calls(cursor, menu, drafts)):
            outcomes = [menu.check(draft) for draft in drafts]
        raw = cursor.recorded()
    except BadSyntaxError as error:
        raw = cursor.recorded()
        if name := menu.find(drafts[-1].name if drafts else _written_name(raw)):
            if not (yield from cursor.peek()):
                outcomes = [truncated(name)]
            elif not drafts and any(f'"{key}"' in raw for key in syntax.ARGUMENT_KEYS):
                raw += (yield from cursor.until(Markers(*END_TOKENS)))[0]
                outcomes = [malformed(name, str(error))]
    if outcomes:
        return Block(raw, outcomes)
    cursor.unread(raw)
    return None


def _untagged_calls(cursor: Cursor, menu: Menu, drafts: list[Draft]) -> Parse[bool]:
    while True:
        if fenced := (yield from cursor.take("```")):
            yield from cursor.run(_LANGUAGE)
            yield from cursor.space()
            yield from cursor.take("<tool_call>", "<tool>")
            yield from cursor.space()
        if not (yield from _starts_as_call(cursor, menu, fenced=bool(fenced))):
            return False
        yield from _body(cursor, "<tool_call>", drafts)
        if not all(draft.tidy and menu.find(draft.name) for draft in drafts):
            return False
        yield from cursor.space()
        if fenced and not (yield from cursor.take("```")):
            return not (yield from cursor.peek())
        yield from cursor.space()
        if (yield from cursor.sees(*END_TOKENS, *RESULT_OPENERS)) or not (yield from cursor.peek()):
            return True


def _starts_as_call(cursor: Cursor, menu: Menu, *, fenced: bool) -> Parse[bool]:
    """Decided early, so that an answer in JSON or in code streams like any other."""
    if fenced and (yield from cursor.sees("<function=")):
        return True
    named = (
        f"{before}{name}{after}"
        for name in menu.names
        for before, after in (("", "("), ("[", "("), ("", "{"), ("", "[ARGS]"), ("call:", "{"))
    )
    if (yield from cursor.sees(*named)):
        return True
    start = yield from cursor.ahead(_FIRST_KEY, 60)
    return start is not None and start[1] in ENVELOPE_KEYS
