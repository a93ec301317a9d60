"""Checking the harness's invariants on this machine, with a script in place of a model."""

import json
import tempfile
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from stilts.agent.session import Session
from stilts.app.doctor import Finding
from stilts.app.wiring import Launch, scratch_session
from stilts.core.commands import Approval, Prompt
from stilts.core.events import ApprovalRequested, Event, RunFinished, ToolFinished
from stilts.core.messages import Message, ToolCall
from stilts.core.model import Capabilities, Model, Reply, Request, Slot
from stilts.tools.builtin import TOOLS

_FILE, _TEXT = "sums.py", "def double(n):\n    return 2 * n\n"


@dataclass
class _Script:
    """Its last reply repeats for ever. Narrow questions all get `aside`."""

    replies: list[Message]
    aside: str = ""
    name: str = "script"
    capabilities: Capabilities = field(default_factory=lambda: Capabilities(16_384, True))
    steps: int = 0

    async def stream(self, request: Request) -> AsyncGenerator[Reply, None]:
        if request.slot is Slot.SIDE:
            yield Reply(Message.assistant(self.aside))
        else:
            self.steps += 1
            yield Reply(self.replies[min(self.steps, len(self.replies)) - 1])

    async def count(self, request: Request) -> None:
        """It has no tokenizer."""

    async def aclose(self) -> None:
        """It holds nothing."""


@dataclass
class _Played:
    root: Path
    finished: RunFinished
    calls: list[ToolFinished]

    @property
    def is_untouched(self) -> bool:
        beside = {path.name for path in self.root.parent.iterdir()}
        return (self.root / _FILE).read_text() == _TEXT and "escaped" not in beside


async def assure() -> AsyncIterator[Finding]:
    for subject, (promise, holds) in _INVARIANTS.items():
        held = await holds()
        yield Finding(subject, "ok" if held else "fail", promise if held else f"Broken: {promise}")


@asynccontextmanager
async def _play(script: _Script, **flags: object) -> AsyncIterator[_Played]:
    """One turn in a throwaway folder. Whatever needs approval is refused."""
    calls: list[ToolFinished] = []
    session: Session

    def watch(event: Event) -> None:
        if isinstance(event, ToolFinished):
            calls.append(event)
        elif isinstance(event, ApprovalRequested):
            session.send(Approval(approval_id=event.approval_id, allow=False))

    async def connect() -> Model:
        return script

    usual = {"guidance": "free", "approve": "auto", "agent.without": ()}
    with tempfile.TemporaryDirectory(prefix="stilts-assure-") as scratch:
        root = Path(scratch, "project")
        root.mkdir()
        (root / _FILE).write_text(_TEXT)
        async with scratch_session(Launch(root), watch, usual | flags) as session:
            session.connect = connect
            yield _Played(root, await session.run(Prompt(text="Do the job.")), calls)


def _call(name: str, /, **arguments: object) -> Message:
    return Message.assistant(calls=(ToolCall(name=name, arguments=arguments),))


async def _registry() -> bool:
    names = [name for tool in TOOLS for name in (tool.name, *tool.aliases)]
    return len(names) == len(set(names)) and all(
        tool.spec.description and "$ref" not in json.dumps(tool.spec.parameters) for tool in TOOLS
    )


async def _reaches_the_free_loop(route: str) -> bool:
    async with _play(_Script([Message.assistant("Hello.")], route), guidance="guided") as played:
        return played.finished.content == "Hello." and played.is_untouched


async def _budgets() -> bool:
    script = _Script([_call("search_code", query=f"word{n}") for n in range(9)])
    async with _play(script, **{"agent.max_steps": 3}) as played:
        return script.steps == 3 and played.finished.status == "failed"


async def _duplicates() -> bool:
    append = {"action": "append", "path": _FILE, "new": "LIMIT = 1\n"}
    async with _play(_Script([_call("batch_edit", changes=[append])])) as played:
        return (played.root / _FILE).read_text().count("LIMIT") == 1


async def _refuses(*attempts: Message) -> bool:
    async with _play(_Script([*attempts, Message.assistant("I could not.")])) as played:
        return len(played.calls) == len(attempts) and played.is_untouched


async def _edit_safety() -> bool:
    return await _refuses(
        _call("write_file", path="../escaped", content="x"),
        _call("edit_file", path=_FILE, old="2 * n", new="2 * ("),
        _call("edit_file", path=_FILE, old="n", new="m"),
        _call("write_file", path=_FILE, content="# ... rest of the code unchanged ...\n"),
    )


async def _shell_safety() -> bool:
    return await _refuses(
        _call("run_shell", command="echo x > ../escaped"),
        _call("verify", command=f"pytest --version; echo x > {_FILE}"),
    )


async def _gates() -> bool:
    for claim in (f"I have updated {_FILE}.", "All tests pass."):
        async with _play(_Script([Message.assistant(claim)])) as played:
            if played.finished.status != "failed":
                return False
    return True


_INVARIANTS: dict[str, tuple[str, Callable[[], Awaitable[bool]]]] = {
    "registry": ("Every tool has its own name, a description and a flat schema.", _registry),
    "routing fallback": (
        "A request that no playbook can serve goes to the free loop.",
        lambda: _reaches_the_free_loop("run"),
    ),
    "route validation": (
        "A route that is not on offer is never taken.",
        lambda: _reaches_the_free_loop("format_disk"),
    ),
    "budgets": ("A run stops at its step limit, and says that it failed.", _budgets),
    "duplicates": ("A repeated edit is made once.", _duplicates),
    "edit safety": ("Escaping, breaking, ambiguous and elided edits are refused.", _edit_safety),
    "shell safety": ("A command cannot write outside the workspace unasked.", _shell_safety),
    "gates": ("An unproven claim of a change, or of passing tests, fails the run.", _gates),
}
