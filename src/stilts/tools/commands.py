"""Tools that run a command in the sandbox."""

import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from importlib.resources import files

from stilts.core.errors import ToolError
from stilts.core.tool import Effect, ToolResult
from stilts.safety.process import shortened
from stilts.safety.settings import MAX_TIMEOUT_SECONDS
from stilts.tools.context import ToolContext
from stilts.tools.tool import tool

_SHELL_SYNTAX = frozenset("();<>|&`$\n")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*+\"""", re.DOTALL)
_ROOM_FOR_NOTES = 120
_KEPT_CHARS = 200_000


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
    return await _run(context, words, timeout)


@tool(Effect.EXECUTE)
async def run_python(context: ToolContext, code: str, timeout: float | None = None) -> ToolResult:
    """Run Python code in the project folder and return what it prints."""
    if not code.strip():
        raise ToolError("The code is empty. Give the Python code to run.")
    runner = files("stilts.tools").joinpath("snippet.py").read_text(encoding="utf-8")
    return await _run(context, [context.sandbox.python, "-c", runner], timeout, stdin=code)


@tool(Effect.EXECUTE, "bash")
async def run_shell(context: ToolContext, command: str, timeout: float | None = None) -> ToolResult:
    """Run a shell command in the project folder, without network."""
    if not command.strip():
        raise ToolError("The command is empty. Give the command to run.")
    if sys.platform == "win32":
        shell = [shutil.which("pwsh") or "powershell", "-NoProfile", "-NonInteractive", "-Command"]
    else:
        shell = [shutil.which("bash") or "/bin/sh", "-c"]
    return await _run(context, [*shell, command], timeout)


def _plain_words(command: str) -> list[str]:
    """The words of one simple command, or none if it would need a shell."""
    command = command.strip().removesuffix(" 2>&1")  # Errors are part of the output anyway.
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise ToolError(f"The command cannot be read ({error}). Check its quotes.") from None
    return words if _SHELL_SYNTAX.isdisjoint(_QUOTED.sub("", command)) else []


async def _run(
    context: ToolContext, argv: Sequence[str], timeout: float | None, stdin: str = ""
) -> ToolResult:
    asked = context.sandbox.settings.timeout_seconds if timeout is None else timeout
    if not asked > 0:
        raise ToolError(f"timeout is in seconds: above 0 and at most {MAX_TIMEOUT_SECONDS}.")
    seconds = min(asked, MAX_TIMEOUT_SECONDS)
    max_chars = max(context.max_chars - _ROOM_FOR_NOTES, _ROOM_FOR_NOTES)
    full = await context.sandbox.run(argv, timeout=seconds, stdin=stdin, max_chars=_KEPT_CHARS)
    done = full.model_copy(update={"output": shortened(full.output, max_chars)})
    lines = [done.output.rstrip() or "(no output)"]
    if done.timed_out:
        lines.append(f"[timed out after {seconds:g} s and was stopped]")
    elif not done.ok:
        lines.append(f"[exit code {done.exit_code}]")
    if asked > seconds:
        lines.append(f"[timeout lowered to the maximum, {seconds:g} s]")
    whole = "\n".join([full.output, *lines[1:]]) if done != full else ""
    return ToolResult("\n".join(lines), done, ok=done.ok, whole=whole)
