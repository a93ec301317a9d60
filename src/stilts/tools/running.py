"""Running a command for a tool, and telling the model how it went."""

import shutil
import sys
from collections.abc import Sequence

from stilts.core.errors import ToolError
from stilts.core.tool import ToolResult
from stilts.safety.process import Completed, shortened
from stilts.safety.settings import MAX_TIMEOUT_SECONDS
from stilts.safety.view import USUAL, Reach
from stilts.tools.context import ToolContext

KEPT_CHARS = 200_000
_ROOM_FOR_NOTES = 120


def in_a_shell(command: str) -> list[str]:
    if not command.strip():
        raise ToolError("The command is empty. Give the command to run.")
    if sys.platform == "win32":
        shell = [shutil.which("pwsh") or "powershell", "-NoProfile", "-NonInteractive", "-Command"]
    else:
        shell = [shutil.which("bash") or "/bin/sh", "-c"]
    return [*shell, command]


def time_limit(context: ToolContext, timeout: float | None) -> float:
    asked = context.sandbox.settings.timeout_seconds if timeout is None else timeout
    if not asked > 0:
        raise ToolError(f"timeout is in seconds: above 0 and at most {MAX_TIMEOUT_SECONDS}.")
    return min(asked, MAX_TIMEOUT_SECONDS)


async def run_command(
    context: ToolContext,
    argv: Sequence[str],
    timeout: float | None,
    *,
    stdin: str = "",
    reach: Reach = USUAL,
) -> ToolResult:
    seconds = time_limit(context, timeout)
    done = await context.sandbox.run(
        argv, timeout=seconds, stdin=stdin, max_chars=KEPT_CHARS, reach=reach
    )
    notes = ending(done, seconds)
    if timeout and timeout > seconds:
        notes.append(f"[timeout lowered to the maximum, {seconds:g} s]")
    return command_result(context, done, notes)


def ending(done: Completed, seconds: float | None) -> list[str]:
    if done.timed_out:
        return [f"[timed out after {seconds:g} s and was stopped]"]
    return [] if done.ok else [f"[exit code {done.exit_code}]"]


def command_result(context: ToolContext, done: Completed, notes: Sequence[str]) -> ToolResult:
    text, whole = fitted(context, done.output, notes)
    short = done.model_copy(update={"output": shortened(done.output, _room(context))})
    return ToolResult(text, short, ok=done.ok, whole=whole)


def fitted(context: ToolContext, output: str, notes: Sequence[str]) -> tuple[str, str]:
    """The text of a result, and if that had to be cut, all of it."""
    short = shortened(output, _room(context))
    whole = "\n".join([output, *notes]) if short != output else ""
    return "\n".join([short.rstrip() or "(no output)", *notes]), whole


def _room(context: ToolContext) -> int:
    return max(context.max_chars - _ROOM_FOR_NOTES, _ROOM_FOR_NOTES)
