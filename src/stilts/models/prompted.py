"""Tools, calls and results written as plain text, for templates that cannot render them."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from stilts.core.messages import Message, Text, ToolCall
from stilts.core.tool import ToolSpec


@dataclass(frozen=True)
class TextForm:
    call: str
    """A format string that takes the call's JSON."""
    arguments_key: str
    separators: tuple[str, str]

    def write(self, call: ToolCall) -> str:
        fields = {"name": call.name, self.arguments_key: call.arguments}
        return self.call.format(json.dumps(fields, ensure_ascii=False, separators=self.separators))


PROMPTED = TextForm("<tool>{}</tool>", "args", (",", ":"))
HERMES = TextForm("<tool_call>\n{}\n</tool_call>", "arguments", (", ", ": "))


def in_plain_text(messages: Sequence[Message], tools: Sequence[ToolSpec]) -> list[Message]:
    """For a model that knows nothing of tools."""
    written = list(calls_as_text(messages, PROMPTED))
    return with_tools(written, tools) if tools else written


def with_tools(messages: Sequence[Message], tools: Sequence[ToolSpec]) -> list[Message]:
    """The conversation, with the tools taught at the end of its system message."""
    menu = "\n".join(
        f"{tool.name}({_fields(tool.parameters)}): {tool.description}" for tool in tools
    )
    lesson = Message.system(
        f"Tools:\n{menu}\n\n"
        'To use one, write <tool>{"name":"NAME","args":{"KEY":"VALUE"}}</tool> '
        "and wait for its response. Otherwise, answer in plain text."
    )
    end = next((i for i, m in enumerate(messages) if m.role != "system"), len(messages))
    return [*messages[:end], lesson, *messages[end:]]


def calls_as_text(messages: Sequence[Message], form: TextForm) -> Iterator[Message]:
    for message in messages:
        if message.role == "tool":
            yield _as_response(message)
        elif message.calls:
            text = "\n".join(filter(None, (message.text, *map(form.write, message.calls))))
            yield Message.assistant(text, thinking=message.thinking)
        else:
            yield message


def nudges_as_responses(messages: Sequence[Message]) -> Iterator[Message]:
    """What Stilts alone says in the middle of a run, written so that it is no new request."""
    is_under_way = False
    for role, group in groupby(messages, key=lambda message: message.role):
        turn = list(group)
        is_nudge = role == "user" and is_under_way and all(each.from_harness for each in turn)
        yield from map(_as_response, turn) if is_nudge else turn
        is_under_way = role in ("assistant", "tool")


def _as_response(message: Message) -> Message:
    parts = (Text(text="<tool_response>\n"), *message.parts, Text(text="\n</tool_response>"))
    return Message(role="user", parts=parts)


def _fields(schema: Mapping[str, Any]) -> str:
    required = schema.get("required", ())
    fields = []
    for name, field in schema.get("properties", {}).items():
        kind = _kind(field)
        optional = "" if name in required else "?"
        fields.append(name + optional + ("" if kind == "string" else f": {kind}"))
    return ", ".join(fields)


def _kind(schema: Mapping[str, Any]) -> str:
    if "enum" in schema:
        return "|".join(map(str, schema["enum"]))
    if "items" in schema:
        return f"[{_kind(schema['items'])}]"
    if "properties" in schema:
        return f"{{{_fields(schema)}}}"
    return str(schema.get("type", "any"))
