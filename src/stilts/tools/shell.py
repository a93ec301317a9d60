"""The shell that only reads."""

import os
import shlex
import shutil
import sys

from stilts.core.errors import ToolError
from stilts.core.tool import Effect
from stilts.safety.toolchains import search_path
from stilts.safety.view import Reach, real
from stilts.tools.context import ToolContext
from stilts.tools.running import run_command, time_limit
from stilts.tools.tool import Action, tool

_NO_SANDBOX = "There is no sandbox, so it can read any file of yours, and git can run programs."
# git would otherwise refresh its index, and start the monitor that a repository names.
_GIT = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "core.fsmonitor",
    "GIT_CONFIG_VALUE_0": "false",
}


@tool(Effect.READ)
def shell(context: ToolContext, command: str, timeout: float | None = None) -> Action:
    """Run a read-only pipeline: rg, grep, find, sed, awk, cat, ls, wc, du, git log and the like."""
    from stilts.tools.readonly.programs import judged

    if sys.platform == "win32":
        raise ToolError("shell needs Linux or macOS. Use search_code, read_file or run_shell.")
    # Not the project's own folders, where any program could go by the name of ls.
    folders = [
        path for path in search_path() if not real(path).is_relative_to(context.sandbox.root)
    ]
    path = os.pathsep.join(map(str, folders)) or os.defpath
    exports = shlex.join(f"{name}={value}" for name, value in (_GIT | {"PATH": path}).items())
    script = f"export {exports}; {judged(command)}"
    argv = [shutil.which("bash", path=path) or "/bin/sh", "-c", script]
    time_limit(context, timeout)
    return Action(
        lambda: run_command(context, argv, timeout, reach=Reach(read_only=True)),
        preview=f"command: {command}",
        concern=_NO_SANDBOX if context.sandbox.name == "none" else "",
    )
