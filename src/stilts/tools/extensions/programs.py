"""An executable as a tool: `--describe` prints its schema, and a call gives it JSON on stdin."""

import json
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import aclosing
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from stilts.core.errors import ToolError
from stilts.core.tool import Effect, ToolResult
from stilts.safety.process import Completed, shortened
from stilts.safety.sandbox import Sandbox
from stilts.tools.context import ToolContext
from stilts.tools.extensions.source import DescribedTool, Description, Source, tool_name
from stilts.tools.extensions.text import first_problem, one_line
from stilts.tools.extensions.trust import digest

PROJECT_FOLDER = Path(".stilts", "tools")
_KEPT_CHARS = 200_000


def executables(folder: Path, warn: Callable[[str], None]) -> list[Path]:
    """Other files may be their data, but one that starts `#!` was surely meant to run."""
    found = []
    for path in sorted(folder.glob("[!.]*")):
        if path.name.endswith("~") or not (os.access(path, os.R_OK) and path.is_file()):
            continue
        if _is_executable(path):
            found.append(path)
            continue
        with path.open("rb") as file:
            if file.read(2) == b"#!":
                warn(f"Ignoring {path}, which is not executable. Run chmod +x on it.")
    return found


def _is_executable(path: Path) -> bool:
    if sys.platform == "win32":
        return path.suffix.lower() in (".exe", ".bat", ".cmd")
    return os.access(path, os.X_OK)


class Program(Source):
    def __init__(
        self, path: Path, home: Path, context: ToolContext, seconds: float, trusted: bytes = b""
    ) -> None:
        """A project's program runs only while its digest is the `trusted` one."""
        self._path = path
        self._home = home
        self._settings = context.sandbox.settings
        self._seconds = seconds
        self._trusted = trusted
        status = path.stat()
        identity = bytes(path) + f"\0{status.st_size} {status.st_mtime_ns}".encode() + trusted
        super().__init__(tool_name(path.stem), identity, home / "listings")

    def owns(self, name: str) -> bool:
        return name == self.name

    async def _describe(self) -> Sequence[Description]:
        # Nobody approved this run, so it is kept away from the workspace.
        with tempfile.TemporaryDirectory(prefix="stilts-describe-") as empty:
            done = await self._run(Path(empty), ["--describe"], "", self._seconds)
        opening = f"The tool {self._path} must print JSON when it is run with --describe"
        if done.timed_out:
            raise ToolError(f"{opening}, but it took over {self._seconds:g} s.")
        if not done.ok:
            said = one_line(done.output.strip()[-300:], 300) or "no output"
            raise ToolError(f"{opening}, but it failed with exit code {done.exit_code}: {said}")
        try:
            # Its warnings are in the same stream.
            written, _ = json.JSONDecoder().raw_decode(done.output, done.output.index("{"))
            description = Description.model_validate_json(json.dumps(written))
        except ValidationError as error:
            raise ToolError(f"{opening}. In what it printed, {first_problem(error)}.") from None
        except (ValueError, RecursionError):
            raise ToolError(f"{opening}, but it printed {one_line(done.output, 80)!r}.") from None
        if not description.description.strip():
            raise ToolError(f'{opening}, with a "description" of what it does.')
        return [description]

    def _tools_of(self, descriptions: Sequence[Description]) -> Sequence[DescribedTool]:
        return [
            DescribedTool(
                self._call,
                Effect.EXECUTE,
                nicknames=(tool_name(each.name),) if each.name else (),
                origin=str(self._path),
                called=self.name,
                described=each,
            )
            for each in descriptions
        ]

    async def _call(self, context: ToolContext, /, **arguments: Any) -> ToolResult:
        seconds = self._settings.timeout_seconds
        done = await self._run(context.workspace.root, [], json.dumps(arguments) + "\n", seconds)
        text = done.output.rstrip() or "(no output)"
        if done.timed_out:
            text += f"\n[timed out after {seconds:g} s and was stopped]"
        elif not done.ok:
            text += f"\n[exit code {done.exit_code}]"
        short = shortened(text, context.max_chars)
        return ToolResult(short, ok=done.ok, whole=text if short != text else "")

    async def _run(self, root: Path, words: list[str], stdin: str, seconds: float) -> Completed:
        real = Path(os.path.realpath(self._path))
        if self._trusted and digest(real) != self._trusted:
            raise ToolError(
                f"{self._path} has changed since it was trusted."
                " Read it, run `stilts config trust`, and start a new session."
            )
        # A link that a project supplies must not open its target's folder to the sandbox.
        folder = self._path.parent
        own = [real] + [folder] * (not self._trusted or Path(os.path.realpath(folder)) == folder)
        readable = (*self._settings.readable_paths, *map(str, own))
        settings = self._settings.model_copy(update={"readable_paths": readable})
        async with aclosing(Sandbox(root, settings, private=[self._home])) as sandbox:
            argv = [str(real), *words]
            return await sandbox.run(argv, timeout=seconds, stdin=stdin, max_chars=_KEPT_CHARS)
