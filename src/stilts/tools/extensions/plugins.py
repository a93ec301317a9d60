"""Tools that are someone else's Python functions."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any

from stilts.core.errors import StiltsError, ToolError, UsageError, failure
from stilts.core.tool import Effect, ToolResult
from stilts.tools.context import ToolContext
from stilts.tools.tool import Action, Tool


@dataclass(frozen=True)
class PluginTool(Tool):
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
            raise ToolError(f"{self.name} failed. {failure(error)}") from None


def tool(effect: Effect | str) -> Callable[[Callable[..., Any]], PluginTool]:
    """The function's signature is the schema, and its docstring the description."""
    if effect not in tuple(Effect):
        raise UsageError(f'Give a tool its effect, as in @tool("read"): {", ".join(Effect)}.')

    def declare(function: Callable[..., Any]) -> PluginTool:
        declared = PluginTool(_with_context(function), Effect(effect), origin="plug-in")
        if not declared.spec.description:
            raise UsageError(
                f"{declared.name} needs a docstring. It is all that the model is told."
            )
        return declared

    return declare


def _with_context(function: Callable[..., Any]) -> Callable[..., Any]:
    """A tool's first parameter is its context. A function that has no use for one is wrapped."""
    signature = inspect.signature(function, eval_str=True)
    parameters = list(signature.parameters.values())
    takes_context = bool(parameters) and (
        parameters[0].annotation is ToolContext
        or (parameters[0].name, parameters[0].annotation) == ("context", signature.empty)
    )
    if untyped := [p.name for p in parameters[takes_context:] if p.annotation is p.empty]:
        raise UsageError(f"{function.__name__} needs a type for {untyped[0]}, as in `: str`.")
    if takes_context:
        return function

    async def awaited(context: object, /, **arguments: Any) -> Any:
        return await function(**arguments)

    def called(context: object, /, **arguments: Any) -> Any:
        return function(**arguments)

    wrapper = wraps(function)(awaited if inspect.iscoroutinefunction(function) else called)
    context = inspect.Parameter("_context", inspect.Parameter.POSITIONAL_ONLY)
    vars(wrapper)["__signature__"] = signature.replace(parameters=[context, *parameters])
    return wrapper
