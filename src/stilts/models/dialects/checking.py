"""Deciding whether what a model wrote is a call that may run, and what to tell it if not."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from stilts.core.messages import ToolCall
from stilts.core.model import BadCall
from stilts.core.tool import ToolSpec
from stilts.models.dialects.cursor import Cursor
from stilts.models.dialects.literals import BadSyntaxError, value
from stilts.models.dialects.syntax import Draft

Outcome = ToolCall | BadCall

_CHANNEL_MARKUP = re.compile(r"<\|\w+\|>|\bto=|\bfunctions[./]|[\s:]")


class Menu:
    """The tools that a request offers."""

    def __init__(self, tools: Sequence[ToolSpec]) -> None:
        self._shown = ", ".join(tool.name for tool in tools)
        self.names = [name for tool in tools for name in (tool.name, *tool.aliases)]

    def find(self, written: str) -> str:
        """The known name in what was written, once any channel markers are gone."""
        return next((word for word in _CHANNEL_MARKUP.split(written) if word in self.names), "")

    def check(self, draft: Draft) -> Outcome:
        name, arguments = self.find(draft.name), draft.arguments
        if not name:
            return BadCall(
                "unknown_tool",
                f"There is no tool named {draft.name[:60]!r}. Use one of: {self._shown}.",
            )
        if isinstance(arguments, str) and arguments.strip():
            try:
                arguments = _whole_value(arguments)
            except EOFError:
                return truncated(name)
            except BadSyntaxError as error:
                return malformed(name, str(error))
        if arguments and not isinstance(arguments, dict):
            return malformed(name, "an object of named arguments")
        return ToolCall(name=name, arguments=arguments or {})

    def check_native(self, name: str, arguments: str) -> Outcome:
        """Servers wrap arguments in a string, and some wrap that string again."""
        if arguments.startswith('"'):
            with suppress(EOFError, BadSyntaxError):
                arguments = _whole_value(arguments)
        return self.check(Draft(name, arguments))


def truncated(name: str) -> BadCall:
    return BadCall(
        "truncated",
        f"{_subject(name)} was cut off, so it was not run. Do the work in several smaller calls.",
    )


def malformed(name: str, expected: str) -> BadCall:
    return BadCall(
        "malformed",
        f"{_subject(name)} is malformed, so it was not run: expected {expected}. Write it again.",
    )


def _subject(name: str) -> str:
    return f"Your call to {name[:60]}" if name else "Your tool call"


def _whole_value(text: str) -> Any:
    cursor = Cursor()
    cursor.feed(text)
    cursor.ended = True
    try:
        next(value(cursor))
    except StopIteration as parsed:
        if not cursor.rest().strip():
            return parsed.value
    except BadSyntaxError:
        if not cursor.rest():
            raise EOFError from None
        raise
    raise BadSyntaxError("nothing after the arguments")
