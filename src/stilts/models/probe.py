"""Measuring what a model can do, to decide who steers."""

import hashlib
import io
import secrets
import time
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from stilts.core.events import Emit, Progress
from stilts.core.messages import Frozen, Message, ToolCall
from stilts.core.model import Model, Prefilling, Reply, Request, Slot
from stilts.core.tool import ToolSpec
from stilts.workspace.blobs import write_whole

_SYSTEM = "You work in the user's project folder. Use the tools to look at and change files."
_REPLY_TOKENS = 160
_LEAST_TO_STEER = 3.5e9
"""Parameters. SmolLM3-3B calls tools, and still fails the edits of this probe."""
_TIMED_WORDS = 300
_TIMED_TOKENS = 48


class Score(Frozen):
    passed: int
    trials: int

    def __str__(self) -> str:
        return f"{self.passed} of {self.trials}"


class Profile(Frozen):
    model: str
    calls: Score
    edits: Score
    constraints: Score
    prefill_per_second: float
    decode_per_second: float

    @property
    def can_steer(self) -> bool:
        """A task takes several steps, so a model that slips in one trial slips in most tasks."""
        return all(score.passed == score.trials for score in (self.calls, self.edits))

    def save(self, home: Path) -> None:
        file = _file(home, self.model)
        file.parent.mkdir(parents=True, exist_ok=True)
        write_whole(file, io.BytesIO(self.model_dump_json(indent=2).encode()))


def stored_profile(home: Path, model: str) -> Profile | None:
    try:
        return Profile.model_validate_json(_file(home, model).read_bytes())
    except (OSError, ValidationError):
        return None


def can_steer(home: Path, model: Model) -> bool:
    """Until a model is probed, it steers if it was trained to call tools and is not small."""
    if profile := stored_profile(home, model.name):
        return profile.can_steer
    return model.capabilities.native_calls and not is_small(model)


def is_small(model: Model) -> bool:
    return 0 < model.capabilities.parameters < _LEAST_TO_STEER


async def probe(model: Model, emit: Emit) -> Profile:
    passed = []
    for done, trial in enumerate(trials := [*_CALLS, *_EDITS]):
        emit(Progress(content=f"Probing {model.name}", done=done, total=len(trials)))
        request = Request(trial.messages, _TOOLS, "off", max_tokens=_REPLY_TOKENS, temperature=0)
        passed.append(trial.accepts((await _timed(model, request))[0].message))
    kept = [await _keeps_to(model, choices) for choices in (("north", "south"), ("7", "8"))]
    prefill, decode = await _speed(model)
    return Profile(
        model=model.name,
        calls=Score(passed=sum(passed[: len(_CALLS)]), trials=len(_CALLS)),
        edits=Score(passed=sum(passed[len(_CALLS) :]), trials=len(_EDITS)),
        constraints=Score(passed=sum(kept), trials=len(kept)),
        prefill_per_second=round(prefill, 1),
        decode_per_second=round(decode, 1),
    )


async def _keeps_to(model: Model, choices: tuple[str, ...]) -> bool:
    """The question invites no such answer, so only a constraint that works gives one."""
    asked = [Message.user("Describe a cat.")]
    request = Request(asked, think="off", choices=choices, max_tokens=8, slot=Slot.SIDE)
    return (await _timed(model, request))[0].message.text.strip() in choices


async def _speed(model: Model) -> tuple[float, float]:
    words = f"{secrets.token_hex(4)} " + "river stone cloud " * (_TIMED_WORDS // 3)
    asked = [Message.user(f"{words}\nWrite a long story with those words.")]
    request = Request(asked, think="off", max_tokens=_TIMED_TOKENS, slot=Slot.SIDE)
    reply, reading, writing = await _timed(model, request)
    usage = reply.usage
    fresh = usage.prompt_tokens - usage.cached_tokens
    return fresh / max(reading, 1e-3), max(usage.output_tokens - 1, 0) / max(writing, 1e-3)


async def _timed(model: Model, request: Request) -> tuple[Reply, float, float]:
    """The reply, the seconds until its first token, and the seconds after that."""
    began, first = time.monotonic(), 0.0
    async with aclosing(model.stream(request)) as stream:
        async for item in stream:
            if not first and not isinstance(item, Prefilling):
                first = time.monotonic()
            if isinstance(item, Reply):
                reply = item
    return reply, first - began, time.monotonic() - first


def _file(home: Path, model: str) -> Path:
    name = model.removesuffix(":latest")  # Ollama takes a name with this tag or without.
    return home / "profiles" / f"{hashlib.sha256(name.encode()).hexdigest()[:20]}.json"


@dataclass(frozen=True)
class _Trial:
    request: str
    accepts: Callable[[Message], bool]
    earlier: tuple[tuple[ToolCall, str], ...] = ()

    @property
    def messages(self) -> list[Message]:
        messages = [Message.system(_SYSTEM), Message.user(self.request)]
        for call, result in self.earlier:
            messages += [Message.assistant(calls=(call,)), Message.result(call, result)]
        return messages


def _tool(name: str, description: str, *arguments: str) -> ToolSpec:
    properties = {argument: {"type": "string"} for argument in arguments}
    schema = {"type": "object", "properties": properties, "required": list(arguments)}
    return ToolSpec(name, description, schema)


def _calls(name: str, holding: str) -> Callable[[Message], bool]:
    return lambda reply: any(
        call.name == name and holding in str(call.arguments).lower() for call in reply.calls[:1]
    )


def _edit_trial(request: str, path: str, before: str, after: str) -> _Trial:
    def accepts(reply: Message) -> bool:
        text = before
        for call in reply.calls:
            old, new = (str(call.arguments.get(key, "")) for key in ("old", "new"))
            if call.name != "edit_file" or text.count(old) != 1:
                return False
            text = text.replace(old, new)
        return text.split() == after.split()

    numbered = "\n".join(f"{n}: {line}" for n, line in enumerate(before.split("\n"), 1))
    opened = ToolCall(name="read_file", arguments={"path": path})
    return _Trial(request, accepts, ((opened, numbered),))


_TOOLS = (
    _tool("read_file", "Read a file.", "path"),
    _tool("search_code", "Find the lines that hold some exact text.", "query"),
    _tool("edit_file", "Replace old, which must occur once, with new.", "path", "old", "new"),
    _tool("run_shell", "Run a shell command.", "command"),
)
_SEARCHED = ToolCall(name="search_code", arguments={"query": "TIDE_LIMIT"})
_CALLS = (
    _Trial("What is in notes/todo.txt?", _calls("read_file", "notes/todo.txt")),
    _Trial("Where do we use TIDE_LIMIT?", _calls("search_code", "tide_limit")),
    _Trial(
        "What is TIDE_LIMIT set to?",
        lambda reply: not reply.calls and "73" in reply.text,
        ((_SEARCHED, "sea.py:4: TIDE_LIMIT = 73"),),
    ),
    _Trial(
        "What number is TIDE_LIMIT?",
        lambda reply: any(call.arguments != _SEARCHED.arguments for call in reply.calls),
        ((_SEARCHED, "sea.py:4: TIDE_LIMIT = harbour.MOST_BOATS"),),
    ),
)
_EDITS = (
    _edit_trial(
        "In app.ini, give the cache a size of 64.",
        "app.ini",
        "[queue]\nsize = 8\n[cache]\nsize = 8",
        "[queue]\nsize = 8\n[cache]\nsize = 64",
    ),
    _edit_trial(
        "area in shapes.py adds where it should multiply. Mend it.",
        "shapes.py",
        "def area(w, h):\n    return w + h\n\ndef rim(w, h):\n    return 2 * (w + h)",
        "def area(w, h):\n    return w * h\n\ndef rim(w, h):\n    return 2 * (w + h)",
    ),
)
