"""The `delegate` tool. It stands apart from the child agents, so that listing it loads none."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Annotated

from pydantic import BeforeValidator, Field

from stilts.agent.settings import AgentProfile
from stilts.core.errors import ToolError
from stilts.core.tool import Effect, ToolResult
from stilts.tools.context import ToolContext
from stilts.tools.tool import Tool

NEEDS_SESSION = "A child agent needs a session. Use `stilts ask` or `stilts chat`."

Delegate = Callable[[list[str], str], Awaitable[ToolResult]]
"""Carries out tasks, under the profile of this name if it is not empty."""

Tasks = Annotated[
    list[str],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
    Field(description="each says all that its agent needs"),
]


def delegate_tool(profiles: Mapping[str, AgentProfile], carry_out: Delegate | None) -> Tool:
    async def delegate(context: ToolContext, tasks: Tasks, agent: str = "") -> ToolResult:
        """Give each task to a fresh agent. Several run at once, and can only read."""
        if not carry_out:
            raise ToolError(NEEDS_SESSION)
        return await carry_out([task for task in tasks if task.strip()], agent)

    if named := "; ".join(f"{name}: {each.description}" for name, each in profiles.items()):
        delegate.__doc__ = f"{delegate.__doc__} Agents: {named}"
    return Tool(delegate, Effect.READ)  # Each of the child's calls passes the gate by itself.
