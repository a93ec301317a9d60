"""What installed Python packages register by entry point."""

import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from importlib.metadata import entry_points
from typing import Any, TypeVar

from stilts.core.errors import StiltsError, ToolError
from stilts.core.tool import Effect, ToolResult
from stilts.tools.context import ToolContext
from stilts.tools.extensions.text import one_line
from stilts.tools.tool import Action, Tool

Checked = TypeVar("Checked")


def registered(
    group: str, check: Callable[[str, Any], Checked], warn: Callable[[str], None]
) -> Iterator[Checked]:
    """`check` is given each one's name and object, and raises if that will not do."""
    for entry in sorted(entry_points(group=group), key=lambda entry: entry.name):
        try:
            with redirect_stdout(sys.stderr):  # Stdout holds the answer, or events.
                checked = check(entry.name, entry.load())
        except (Exception, SystemExit) as error:
            warn(f"Ignoring the plug-in {entry.name} ({entry.value}): {failure(error)}")
        else:
            yield checked


def failure(error: BaseException) -> str:
    return one_line(f"{type(error).__name__}: {error}", 300)


def plugin_tools(warn: Callable[[str], None]) -> list[Tool]:
    return [tool for tools in registered("stilts.tools", as_tools, warn) for tool in tools]


def as_tools(name: str, loaded: object) -> list[Tool]:
    tools: list[Tool] = []
    for each in loaded if isinstance(loaded, list | tuple) else [loaded]:
        if not (isinstance(each, Tool) and each.spec.description):
            raise TypeError("it must be a function under @tool with a docstring, or a list of them")
        origin = f"plug-in {name}"
        tools.append(_PluginTool(each.function, Effect(each.effect), each.aliases, origin=origin))
    return tools


@dataclass(frozen=True)
class _PluginTool(Tool):
    """A fault in it fails the call, and not the run."""

    async def prepare(self, context: ToolContext, arguments: Any) -> Action:
        action: Action = await self._guarded(super().prepare(context, arguments))

        async def run() -> ToolResult:
            result: ToolResult = await self._guarded(action.run())
            return result

        return replace(action, run=run)

    async def _guarded(self, work: Any) -> Any:
        try:
            return await work
        except StiltsError:
            raise
        except (Exception, SystemExit) as error:
            raise ToolError(f"The {self.origin} failed. {failure(error)}") from None
