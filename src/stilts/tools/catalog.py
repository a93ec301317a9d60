"""Keeping the model's fixed list of tools short, with the rest a call away."""

import asyncio
import json
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import accumulate
from typing import Annotated, Any

from pydantic import Field

from stilts.core.errors import ToolError
from stilts.core.events import Emit, Notice
from stilts.core.messages import ToolCall
from stilts.core.model import CHARS_PER_TOKEN
from stilts.core.tool import Effect, ToolSpec
from stilts.knowledge.terms import rank
from stilts.tools.context import ToolContext
from stilts.tools.extensions.skills import Skills
from stilts.tools.extensions.source import DescribedTool, Source
from stilts.tools.extensions.text import one_line
from stilts.tools.tool import Tool

_ALWAYS_LISTED = 6
_SHARE_OF_WINDOW = 0.02
_SKILLS_SHARE_OF_WINDOW = 0.01
_NAMED = 12
_HINT_CHARS = 160
_MOST_FOUND = 3
_MOST_SUGGESTED = 60


@dataclass(frozen=True)
class Extensions:
    """What the user has added, besides the tools that are known from the start."""

    sources: Sequence[Source] = ()
    skills: Skills = field(default_factory=Skills)
    pinned: Sequence[Tool] = ()
    playbooks: Mapping[str, Any] = field(default_factory=dict)
    """Those of plug-ins and of a Python program, by name."""
    warnings: Sequence[str] = ()
    """Of what was left out, and why."""
    enabled: bool = False


@dataclass(frozen=True)
class Catalog:
    """The tools that one agent can reach."""

    known: Sequence[Tool]
    admits: Callable[[Tool], bool] = lambda tool: True
    """A tool that it does not admit is neither listed nor found by `tool_catalog`."""
    extensions: Extensions = field(default_factory=Extensions)

    @property
    def tools(self) -> list[Tool]:
        return [tool for tool in (*self.known, *self._described) if self.admits(tool)]

    @property
    def added(self) -> list[Tool]:
        """Those of programs, servers and plug-ins."""
        return [tool for tool in self.tools if tool.origin not in ("", Skills.ORIGIN)]

    @property
    def has_skills(self) -> bool:
        return any(tool.origin == Skills.ORIGIN and self.admits(tool) for tool in self.known)

    def with_pinned(self, tool: Tool) -> "Catalog":
        pinned = [*self.extensions.pinned, tool]
        return replace(self, extensions=replace(self.extensions, pinned=pinned))

    def declared(self, window: int) -> list[ToolSpec]:
        """What every request lists. It stays the same when a source starts."""
        extensions, known = self.extensions, list(filter(self.admits, self.known))
        pinned = {tool.name: tool.spec for tool in extensions.pinned if self.admits(tool)}
        if self.has_skills:
            chars = int(window * CHARS_PER_TOKEN * _SKILLS_SHARE_OF_WINDOW)
            pinned["skill"] = extensions.skills.declared(chars)
        known = [tool for tool in known if tool.name not in pinned]
        plugins = [tool for tool in known if tool.origin]
        remembered = [tool for source in extensions.sources for tool in source.remembered]
        hints = [tool.name for tool in plugins] + [
            source.name
            for source in extensions.sources
            if not source.remembered or any(map(self.admits, source.remembered))
        ]
        names = [tool.name for tool in (*plugins, *remembered) if tool.name not in pinned]
        built_in = [tool.spec for tool in known if not tool.origin]
        return [*offered(built_in, window, hints, names), *pinned.values()]

    async def discover(self, emit: Emit, *, again: bool = False) -> None:
        """List the sources that are not yet. The user is told once of each that cannot be."""
        listings = (source.discover(again=again) for source in self.extensions.sources)
        for problem in filter(None, await asyncio.gather(*listings)):
            emit(Notice(content=problem))

    async def load(self, name: str) -> None:
        """Make ready a tool that is known only once its source has started."""
        if self._named(name):
            return
        if owner := next((each for each in self.extensions.sources if each.owns(name)), None):
            if problem := await owner.discover(again=True):
                raise ToolError(problem)
        else:
            await self.discover(lambda event: None)

    def find(self, name: str) -> Tool:
        """Admitted or not, so that the caller can say why it does not run."""
        found = self._named(name)
        if len(found) == 1:
            return found[0]
        if found:
            raise ToolError(f"Say which {name} you mean: {', '.join(t.name for t in found)}.")
        names = [tool.name for tool in self.tools]
        if len(names) > _MOST_SUGGESTED:
            near = ", ".join(get_close_matches(name[:64], names, n=_NAMED, cutoff=0))
            known = f"The nearest are: {near}. tool_catalog finds others."
        else:
            known = f"The tools are: {', '.join(names)}."
        raise ToolError(" ".join([f"There is no tool {name[:60]!r}. {known}", *self._problems]))

    @property
    def finder(self) -> Tool:
        async def tool_catalog(
            context: ToolContext, query: Annotated[str, Field(description="a name or a need")] = ""
        ) -> str:
            """Find a tool, and show how to call it."""
            await self.discover(context.emit)
            lines = self._matching(query)
            return "\n".join([*lines, *self._problems] if lines else self._overview())

        return Tool(tool_catalog, Effect.READ)

    @property
    def _described(self) -> list[DescribedTool]:
        return [tool for source in self.extensions.sources for tool in source.tools]

    @property
    def _problems(self) -> list[str]:
        return [source.problem for source in self.extensions.sources if source.problem]

    def _named(self, name: str) -> list[Tool]:
        """No extension can take a name, or an alias, from a built-in tool."""
        own = [t for t in (*self.known, self.finder) if name == t.name or name in t.aliases]
        proper = [tool for tool in self._described if name == tool.name]
        return [*own, *proper][:1] or [tool for tool in self._described if name in tool.nicknames]

    def _matching(self, query: str) -> list[str]:
        tools, words = self.tools, query.lower().replace(",", " ").split()
        if named := [tool for tool in tools if tool.name.lower() in words]:
            return list(map(_in_full, named))
        for source in self.extensions.sources:
            if words == [source.name.lower()]:
                return [_in_brief(tool) for tool in source.tools if self.admits(tool)]
        skills = list(self.extensions.skills) if self.has_skills else []
        texts = [f"{tool.name} {tool.spec.description}" for tool in tools]
        texts += [f"{skill.name} {skill.description}" for skill in skills]
        best = [position for position, _, _ in rank(query, texts)[:_MOST_FOUND]]
        return [_in_full(tools[at]) for at in best if at < len(tools)] + [
            f'skill with args {{"name": "{skill.name}"}}: {skill.description}'
            for skill in (skills[at - len(tools)] for at in best if at >= len(tools))
        ]

    def _overview(self) -> list[str]:
        """A source with many tools takes one line, and a query of its name lists them."""
        lines = self._problems
        for source in self.extensions.sources:
            tools = list(filter(self.admits, source.tools))
            if len(tools) > _MOST_FOUND:
                names = one_line(", ".join(tool.name for tool in tools), _HINT_CHARS)
                lines.append(f"Query {source.name} for its {len(tools)} tools: {names}")
            else:
                lines += map(_in_brief, tools)
        return lines + [_in_brief(tool) for tool in self.known if self.admits(tool)]


def offered(
    tools: Sequence[ToolSpec], window: int, hints: Sequence[str] = (), added: Sequence[str] = ()
) -> list[ToolSpec]:
    """The first tools that fit a share of the window, and the means to reach the others.

    Extensions cost only a few of their names, the `hints`. `added` are the names of their tools.
    """
    fitting = bisect_right(
        list(accumulate(map(size_of, tools))), window * CHARS_PER_TOKEN * _SHARE_OF_WINDOW
    )
    # With extensions the two tools that reach the others are needed, so a few make way for them.
    count = max(min(fitting, len(tools) - 3) if hints else fitting, _ALWAYS_LISTED)
    listed, others = tools[:count], tools[count:]
    if len(others) <= 2 and not hints:  # The two tools that would stand in for them cost as much.
        return list(tools)
    names = [one_line(", ".join(hints), _HINT_CHARS)] * bool(hints)
    names += [tool.name for tool in others[:_NAMED]] + ["and more"] * (len(others) > _NAMED)
    # As aliases, the other names are accepted in a call and cost no tokens.
    accepted = (*(name for tool in others for name in (tool.name, *tool.aliases)), *added)
    description = f"Show how to call more tools: {', '.join(names)}."
    return [
        *listed,
        replace(Catalog(()).finder.spec, description=description),
        replace(USE_TOOL.spec, aliases=accepted),
    ]


def size_of(tool: ToolSpec) -> int:
    """In characters."""
    return len(tool.name + tool.description + json.dumps(tool.parameters))


def _in_full(tool: Tool) -> str:
    return f"{tool.name}: {tool.spec.description} args: {json.dumps(tool.arguments.schema)}"


def _in_brief(tool: Tool) -> str:
    return f"{tool.arguments.usage}: {one_line(tool.spec.description, _HINT_CHARS)}"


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
