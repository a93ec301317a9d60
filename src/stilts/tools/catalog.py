"""Keeping the model's fixed list of tools short, with the rest a call away."""

import json
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Annotated, Any

from pydantic import Field

from stilts.core.errors import ToolError
from stilts.core.messages import ToolCall
from stilts.core.model import CHARS_PER_TOKEN
from stilts.core.tool import Effect, ToolSpec
from stilts.knowledge.terms import rank
from stilts.tools.context import ToolContext
from stilts.tools.tool import Tool

_ALWAYS_LISTED = 6
_SHARE_OF_WINDOW = 0.02
_NAMED = 12
_MOST_FOUND = 3


@dataclass(frozen=True)
class Catalog:
    """The tools that one agent can reach."""

    known: Sequence[Tool]
    admits: Callable[[Tool], bool] = lambda tool: True
    """A tool that it does not admit is neither listed nor found by `tool_catalog`."""

    @property
    def tools(self) -> list[Tool]:
        return [tool for tool in self.known if self.admits(tool)]

    def declared(self, window: int) -> list[ToolSpec]:
        """What every request lists."""
        return offered([tool.spec for tool in self.tools], window)

    async def load(self, name: str) -> None:
        """Make ready a tool that is known only once its source has started."""

    def find(self, name: str) -> Tool:
        """Admitted or not, so that the caller can say why it does not run."""
        for tool in (*self.known, catalog_of(self.tools)):
            if name == tool.name or name in tool.aliases:
                return tool
        names = ", ".join(tool.name for tool in self.tools)
        raise ToolError(f"There is no tool {name[:60]!r}. The tools are: {names}.")


def offered(tools: Sequence[ToolSpec], window: int) -> list[ToolSpec]:
    """The first tools that fit a share of the window, and the means to reach the others."""
    sizes = (len(tool.name + tool.description + json.dumps(tool.parameters)) for tool in tools)
    fitting = bisect_right(list(accumulate(sizes)), window * CHARS_PER_TOKEN * _SHARE_OF_WINDOW)
    count = max(fitting, _ALWAYS_LISTED)
    listed, others = tools[:count], tools[count:]
    if len(others) <= 2:  # The two tools that would stand in for them cost as much.
        return list(tools)
    names = ", ".join(tool.name for tool in others[:_NAMED]) + ", and more" * (len(others) > _NAMED)
    # As aliases, the other names are accepted in a call and cost no tokens.
    accepted = tuple(name for tool in others for name in (tool.name, *tool.aliases))
    return [
        *listed,
        replace(catalog_of(()).spec, description=f"Show how to call more tools: {names}."),
        replace(USE_TOOL.spec, aliases=accepted),
    ]


def catalog_of(tools: Sequence[Tool]) -> Tool:
    def tool_catalog(
        context: ToolContext, query: Annotated[str, Field(description="a name or a need")] = ""
    ) -> str:
        """Find a tool, and show how to call it."""
        if found := _matching(tools, query):
            return "\n".join(
                f"{tool.name}: {tool.spec.description} args: {json.dumps(tool.arguments.schema)}"
                for tool in found
            )
        return "\n".join(f"{tool.arguments.usage}: {tool.spec.description}" for tool in tools)

    return Tool(tool_catalog, Effect.READ)


def _matching(tools: Sequence[Tool], query: str) -> list[Tool]:
    words = query.lower().replace(",", " ").split()
    if named := [tool for tool in tools if tool.name in words]:
        return named
    ranked = rank(query, [f"{tool.name} {tool.spec.description}" for tool in tools])
    return [tools[position] for position, _, _ in ranked[:_MOST_FOUND]]


def use_tool(call: ToolCall, name: str, args: dict[str, Any] | None = None) -> ToolCall:
    """Call a tool from tool_catalog."""
    if args is None:  # Models often put the arguments beside the name.
        args = {key: value for key, value in call.arguments.items() if key not in ("name", "args")}
    return ToolCall(id=call.id, name=name, arguments=args)


USE_TOOL = Tool(use_tool, Effect.READ)
"""It is never run as such: the call inside it is, under that tool's own effect and policy."""


def unwrapped(call: ToolCall) -> ToolCall:
    """The call that is meant, whether or not it came through `use_tool`."""
    while call.name == USE_TOOL.name:
        call = use_tool(call, **USE_TOOL.arguments.validate(call.arguments))
    return call
