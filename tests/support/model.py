"""A scripted model, and a real session that runs on it.

    model = ScriptedModel(calls("read_file", path="a.py"), "It prints hello.")
    async with talking_to(model, tmp_path, {"a.py": "print('hello')\n"}) as talk:
        finished = await talk.ask("What does it print?")
    assert "hello" in model.last_said

A request on the main slot that does not extend the one before it fails the test, because a real
server would read the prompt all over again. `model.may_rewrite(reason)` excuses the next one.
"""

import asyncio
from collections import deque
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

import pytest

from stilts.agent.session import Session
from stilts.app.wiring import Launch, open_session
from stilts.core.commands import Approval, Prompt
from stilts.core.events import ApprovalRequested
from stilts.core.messages import Message, ToolCall
from stilts.core.model import Capabilities, Reply, Slot, TextDelta, ThinkingDelta, Usage
from tests.support.files import lay_out

USAGE = Usage(prompt_tokens=20, cached_tokens=10, output_tokens=5)
_PIECE_CHARS = 7


def says(text="", *, thinking="", calls=(), **fields):
    """`fields` are those of `Reply`, such as `cut_off`, `bad_calls` and `odds`."""
    return Reply(Message.assistant(text, thinking=thinking, calls=calls), usage=USAGE, **fields)


def calls(name, /, **arguments):
    return says(calls=(ToolCall(name=name, arguments=arguments),))


@dataclass
class Hang:
    """Streams `text`, then nothing until the request is given up."""

    text: str = ""


class ScriptedModel:
    """Gives its replies in order, and after them `otherwise` each time.

    A reply is a text, a `Reply`, a `Hang`, an exception to raise, a list of these and of deltas,
    or a function from the request to any of them. `counter` gives a request's tokens.
    Other keywords are `Capabilities`.
    """

    name = "scripted"

    def __init__(self, *replies, otherwise=None, counter=None, **capabilities):
        usual = {"context_window": 16_384, "native_calls": True, "slots": 2}
        self.capabilities = Capabilities(**usual | capabilities)
        self.replies = deque(replies)
        self.otherwise = otherwise
        self.counter = counter
        self.requests = []
        self.hanging = asyncio.Event()
        self.abandoned = 0
        """How many streams were closed before their end."""
        self._cached = None

    @property
    def last_said(self):
        """The text of the last message of the latest request."""
        return self.requests[-1].messages[-1].text

    def queue(self, *replies):
        self.replies.extend(replies)

    def may_rewrite(self, reason):
        assert reason.strip(), "Name the reason for losing the cache."
        self._cached = None

    async def stream(self, request):
        request = replace(request, messages=tuple(request.messages), tools=tuple(request.tools))
        if request.slot is Slot.MAIN:
            self._check_that_it_extends(request)
        self.requests.append(request)
        self.abandoned += 1
        for item in _items(self._next_reply(request)):
            await asyncio.sleep(0)
            if isinstance(item, Exception):
                raise item
            if isinstance(item, Hang):
                self.hanging.set()
                await asyncio.Future()
            yield item
        self.abandoned -= 1

    async def count(self, request):
        return self.counter(request) if self.counter else None

    async def aclose(self):
        pass

    # pytest.fail is no Exception, so the session cannot report it as a mere failed run.

    def _next_reply(self, request):
        reply = self.replies.popleft() if self.replies else self.otherwise
        if reply is None:
            pytest.fail(f"The script has no reply to: {request.messages[-1].text!r}")
        return reply(request) if callable(reply) else reply

    def _check_that_it_extends(self, request):
        cached, self._cached = self._cached, request
        if cached and request.tools != cached.tools:
            pytest.fail("The request breaks the cached prefix: its tools changed.")
        if cached and request.messages[: len(cached.messages)] != cached.messages:
            pytest.fail(
                f"The request breaks the cached prefix.\nWas: {cached.messages}"
                f"\nNow: {request.messages}"
            )


def _items(reply):
    match reply:
        case str():
            return _items(says(reply))
        case list():
            return [item for part in reply for item in _items(part)]
        case Reply(message=message):
            thinking, text = _pieces(message.thinking), _pieces(message.text)
            return [*map(ThinkingDelta, thinking), *map(TextDelta, text), reply]
        case Hang(text=text):
            return [*map(TextDelta, _pieces(text)), reply]
    return [reply]


def _pieces(text):
    return [text[start : start + _PIECE_CHARS] for start in range(0, len(text), _PIECE_CHARS)]


@dataclass
class Talk:
    session: Session
    events: list

    async def ask(self, text, material=""):
        """Run one turn, and return its `RunFinished`."""
        return await self.session.run(Prompt(text=text, material=material))

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]


@asynccontextmanager
async def talking_to(model, root, files=None, *, allow=True, launch=None, tools=(), **settings):
    """A session in `root`, laid out with `files`. `allow` answers every approval, unless None.

    Settings are named as in the config file, with two underscores for a dot:
    `guidance="guided"`, `agent__max_steps=3`. Guidance is free unless it is given.
    """
    lay_out(root, files or {})
    flags = {"guidance": "free"} | {k.replace("__", "."): v for k, v in settings.items()}
    events = []

    def watch(event):
        events.append(event)
        if isinstance(event, ApprovalRequested) and allow is not None:
            session.send(Approval(approval_id=event.approval_id, allow=allow))

    async def connect():
        return model

    async with open_session(replace(launch or Launch(), directory=root), watch, **flags) as session:
        session.connect = connect
        if tools:
            toolbox = session.setup.toolbox
            catalog = replace(toolbox.catalog, known=(*toolbox.catalog.known, *tools))
            session.setup.toolbox = replace(toolbox, catalog=catalog)
        yield Talk(session, events)
