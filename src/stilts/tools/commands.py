"""Tools that run a command in the sandbox."""

import re
import shlex
from dataclasses import replace
from functools import cached_property, partial
from importlib.resources import files
from typing import Annotated

from pydantic import Field

from stilts.core.errors import ToolError
from stilts.core.tool import Effect, ToolResult, ToolSpec
from stilts.safety import broker
from stilts.safety.process import Completed
from stilts.safety.view import USUAL
from stilts.tools.context import ToolContext
from stilts.tools.jobs import run_in_background
from stilts.tools.running import in_a_shell, run_command
from stilts.tools.tool import Action, Tool, tool

_SHELL_SYNTAX = frozenset("();<>|&`$\n")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*+\"""", re.DOTALL)
# How the system words what a sandbox refuses.
_HIT_A_BOUND = re.compile(
    "Read-only file system|Network is unreachable|Permission denied|Operation not permitted"
    "|Could not resolve host|failure in name resolution|EAI_AGAIN"
)
_NOT_EXECUTABLE = 126


@tool(Effect.EXECUTE)
async def verify(context: ToolContext, command: str, timeout: float | None = None) -> ToolResult:
    """Run a test, lint or build command, such as pytest."""
    words = _plain_words(command)
    prefixes = [prefix.split() for prefix in context.sandbox.settings.verify_prefixes]
    if not any(prefix and words[: len(prefix)] == prefix for prefix in prefixes):
        raise ToolError(
            "verify runs one test, lint or build command that starts with an entry of the "
            "commands.verify_prefixes setting, with no pipes or chains. Use run_shell for this."
        )
    return await run_command(context, words, timeout)


@tool(Effect.EXECUTE)
async def run_python(context: ToolContext, code: str, timeout: float | None = None) -> ToolResult:
    """Run Python code in the project folder and return what it prints."""
    if not code.strip():
        raise ToolError("The code is empty. Give the Python code to run.")
    runner = files("stilts.tools").joinpath("snippet.py").read_text(encoding="utf-8")
    return await run_command(context, [context.sandbox.python, "-c", runner], timeout, stdin=code)


class _Shell(Tool):
    @cached_property
    def spec(self) -> ToolSpec:
        """Every request declares this tool, so `background` is accepted but costs no tokens."""
        spec = Tool(self.function, self.effect, self.aliases).spec
        declared = {k: v for k, v in spec.parameters["properties"].items() if k != "background"}
        return replace(spec, parameters={**spec.parameters, "properties": declared})


@partial(_Shell, effect=Effect.EXECUTE, aliases=("bash",))
async def run_shell(
    context: ToolContext, command: str, timeout: float | None = None, background: bool = False
) -> ToolResult:
    """Run a shell command in the project folder, without network."""
    if background:
        return await run_in_background(context, command, timeout, USUAL)
    result = await run_command(context, in_a_shell(command), timeout)
    return replace(result, text=result.text + _way_on(context, result))


@tool(Effect.EXECUTE)
def run_outside(
    context: ToolContext,
    command: str,
    network: bool = False,
    path: Annotated[str, Field(description="a file or folder outside the project")] = "",
    write: Annotated[bool, Field(description="whether it changes that path")] = False,
    timeout: float | None = None,
    background: bool = False,
) -> Action:
    """Ask to run a shell command with the network, or with one path beyond the sandbox."""
    argv = in_a_shell(command)
    if network == bool(path):
        raise ToolError("Ask for one thing: either network: true, or one path.")
    request = broker.NETWORK if network else broker.request_path(context.sandbox, path, write=write)

    async def run() -> ToolResult:
        if background:
            return await run_in_background(context, command, timeout, request.reach)
        return await run_command(context, argv, timeout, reach=request.reach)

    concern = request.concern + " It goes on in the background." * background
    if context.sandbox.name == "none":
        concern = "There is no sandbox, so the command has all of your rights."
    return Action(run, f"command: {command}", concern=concern, insists=request.is_sensitive)


def _way_on(context: ToolContext, result: ToolResult) -> str:
    """What else to call, for a command that the time limit or the sandbox stopped."""
    done = result.details
    if not isinstance(done, Completed) or done.ok:
        return ""
    if done.timed_out:
        return "\n[For a server or a long job, add background: true.]"
    is_bound = context.sandbox.name != "none" and done.exit_code != _NOT_EXECUTABLE
    if is_bound and _HIT_A_BOUND.search(done.output):
        return "\n[If the sandbox stopped it, run_outside asks for the network or one path.]"
    return ""


def _plain_words(command: str) -> list[str]:
    """The words of one simple command, or none if it would need a shell."""
    command = command.strip().removesuffix(" 2>&1")  # Errors are part of the output anyway.
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise ToolError(f"The command cannot be read ({error}). Check its quotes.") from None
    return words if _SHELL_SYNTAX.isdisjoint(_QUOTED.sub("", command)) else []
