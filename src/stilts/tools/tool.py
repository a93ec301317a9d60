"""Turning a typed function into a tool."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from stilts.core.events import Event
from stilts.core.messages import Frozen
from stilts.core.tool import Effect, ToolResult, ToolSpec
from stilts.tools.arguments import Arguments
from stilts.tools.context import ToolContext
from stilts.workspace.changes import Changeset


class Edited(Frozen):
    """The details of an edit tool's result."""

    diff: str
    paths: tuple[str, ...]


@dataclass(frozen=True)
class Action:
    """A call that is ready to run, and what the user is shown before allowing it."""

    run: Callable[[], Awaitable[ToolResult]]
    preview: str = ""
    paths: Sequence[Path] | None = None
    """The only files that it will change, where that is known."""
    concern: str = ""
    """What it reaches beyond the sandbox and the workspace, in a sentence. It needs approval."""
    insists: bool = False
    """Only a person can approve it, and each time."""
    consent: str = ""
    """A standing consent that covers it, such as "web". A person gives it, once."""
    contents: Sequence[bytes] | None = None
    """All that it will write, where that is known. It lets a crash's half-done work be found."""
    may_write: bool = False
    """It can change the workspace, though its tool's effect is the network."""


@dataclass(frozen=True)
class Tool:
    """A function `(context, **arguments)`, plain or async, whose docstring the model reads.

    It returns a `ToolResult` or a string. An edit tool returns a `Changeset` instead and
    writes nothing itself, so that its diff can be approved first. One whose arguments decide
    what must be approved returns an `Action`.
    """

    function: Callable[..., Any]
    effect: Effect
    aliases: tuple[str, ...] = ()
    origin: str = ""
    """The extension that it comes from, in words. A built-in tool has none."""

    @property
    def name(self) -> str:
        return self.function.__name__

    @cached_property
    def arguments(self) -> Arguments:
        return Arguments(self.function)

    @cached_property
    def spec(self) -> ToolSpec:
        description = " ".join((self.function.__doc__ or "").split())
        return ToolSpec(self.name, description, self.arguments.schema, self.aliases)

    async def prepare(self, context: ToolContext, arguments: Mapping[str, Any]) -> Action:
        """Plan a call with validated arguments. Nothing changes until the action runs."""
        returns = inspect.signature(self.function, eval_str=True).return_annotation
        if returns is Changeset:
            return _applying(await self._invoke(context, arguments))
        if returns is Action:
            action: Action = await self._invoke(context, arguments)
            return action

        async def run() -> ToolResult:
            result = await self._invoke(context, arguments)
            return result if isinstance(result, ToolResult) else ToolResult(str(result))

        return Action(run, preview="\n".join(f"{k}: {v}" for k, v in arguments.items()))

    async def _invoke(self, context: ToolContext, arguments: Mapping[str, Any]) -> Any:
        if inspect.iscoroutinefunction(self.function):
            return await self.function(context, **arguments)
        # Whoever watches the events expects them on the loop, not on this call's thread.
        loop, emit = asyncio.get_running_loop(), context.emit

        def emit_on_loop(event: Event) -> None:
            loop.call_soon_threadsafe(emit, event)

        threaded = replace(context, emit=emit_on_loop)
        return await asyncio.to_thread(self.function, threaded, **arguments)


def tool(effect: Effect, *aliases: str) -> Callable[[Callable[..., Any]], Tool]:
    return lambda function: Tool(function, effect, aliases)


def _applying(changes: Changeset) -> Action:
    async def run() -> ToolResult:
        # Not in a thread: a cancellation must not land between two files of one batch.
        changes.apply()
        return ToolResult(changes.diff, Edited(diff=changes.diff, paths=changes.names))

    return Action(run, preview=changes.diff, paths=changes.paths, contents=changes.contents)
