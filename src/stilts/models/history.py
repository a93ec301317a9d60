"""A conversation put in the order that the strictest chat templates demand.

Each step looks only backwards, so a longer history renders as an extension of a shorter one.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, takewhile

from stilts.core.messages import Image, Message, Text, Thinking, ToolCall

_NO_RESULT = "The call was interrupted and has no result."
_NO_ANSWER = "(no answer)"
_GO_ON = "Continue."


def normalise(messages: Sequence[Message], *, system_role: bool = True) -> list[Message]:
    """At most one system message, then alternating turns that leave the model to speak."""
    system = list(takewhile(lambda message: message.role == "system", messages))
    turns = list(_alternate(_answer_every_call(messages[len(system) :])))
    if system_role:
        return _merge(system) + _merge(turns)
    return _merge([*map(_as_user, system), *turns])


def _answer_every_call(messages: Iterable[Message]) -> Iterator[Message]:
    waiting: list[ToolCall] = []
    for message in messages:
        call = next((call for call in waiting if call.id == message.call_id), None)
        if call:
            waiting.remove(call)
            yield message
            continue
        yield from (Message.result(call, _NO_RESULT) for call in waiting)
        waiting = list(message.calls)
        yield message if message.role == "assistant" else _as_user(message)
    yield from (Message.result(call, _NO_RESULT) for call in waiting)


def _alternate(messages: Iterable[Message]) -> Iterator[Message]:
    last = None
    for message in messages:
        if message.role == "assistant":
            if last in (None, "assistant"):
                yield Message.user(_GO_ON)
            if not (message.text.strip() or message.calls):
                message = Message.assistant(_NO_ANSWER, thinking=message.thinking)
        elif (last, message.role) == ("tool", "user"):
            yield Message.assistant(_NO_ANSWER)
        yield message
        last = message.role
    if last in (None, "assistant"):
        yield Message.user(_GO_ON)


def _merge(messages: Iterable[Message]) -> list[Message]:
    merged: list[Message] = []
    for role, run in groupby(messages, key=lambda message: message.role):
        if role in ("assistant", "tool"):
            merged += run
            continue
        parts: list[Text | Thinking | Image] = []
        for message in run:
            parts += (Text(text="\n\n"), *message.parts) if parts else message.parts
        merged.append(Message(role=role, parts=tuple(parts)))
    return merged


def _as_user(message: Message) -> Message:
    return message if message.role == "user" else Message(role="user", parts=message.parts)
