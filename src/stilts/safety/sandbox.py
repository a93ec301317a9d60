"""Running a command with the workspace writable, and little else in reach."""

import asyncio
import os
import tempfile
import weakref
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from pathlib import Path

from stilts.core.errors import ToolError
from stilts.safety import bubblewrap, environment, landlock
from stilts.safety.bytecode import drop_stale_bytecode
from stilts.safety.process import Completed, Launch, run_process
from stilts.safety.settings import MAX_TIMEOUT_SECONDS, CommandSettings
from stilts.safety.toolchains import project_python
from stilts.safety.view import build_view, holds_home

__all__ = ["Completed", "Sandbox"]

_BACKENDS = {"bubblewrap": bubblewrap, "landlock": landlock}


class Sandbox:
    def __init__(self, root: Path, settings: CommandSettings, private: Sequence[Path] = ()) -> None:
        """Folders in `private` stay hidden even inside the workspace, as $STILTS_HOME does."""
        self.root = root.resolve()
        self.settings = settings
        self._private = list(private)
        if state := os.environ.get("STILTS_HOME"):
            self._private.append(Path(state).expanduser())

    @cached_property
    def name(self) -> str:
        """The first backend that the settings allow and that works here, or "none"."""
        allowed = (name for name in _BACKENDS if self.settings.sandbox in ("auto", name))
        return next((name for name in allowed if _BACKENDS[name].available()), "none")

    @property
    def confined(self) -> bool:
        """Whether a command is safe to run unasked.

        Never in a workspace that holds the home: a new file there can run at the next login.
        """
        is_private = any(path.resolve() == self.root for path in self._private)
        return self.name != "none" and not holds_home(self.root) and not is_private

    @property
    def python(self) -> str:
        return project_python(self.root)

    async def run(
        self,
        argv: Sequence[str],
        *,
        timeout: float | None = None,
        stdin: str = "",
        max_chars: int = 8_000,
    ) -> Completed:
        if any("\0" in word for word in argv):
            raise ToolError("A command cannot contain a NUL character. Remove it.")
        seconds = min(timeout or self.settings.timeout_seconds, MAX_TIMEOUT_SECONDS)
        try:
            env = environment.variables(self._scratch, self.python)
            with await asyncio.to_thread(self._prepare, argv) as launch:
                return await run_process(
                    launch,
                    cwd=self.root,
                    env=env,
                    stdin=stdin,
                    timeout=seconds,
                    max_chars=max_chars,
                )
        except (OSError, UnicodeError) as error:
            raise ToolError(f"The command could not be started: {error}.") from None

    async def aclose(self) -> None:
        """End whatever is still running."""

    def _prepare(self, argv: Sequence[str]) -> AbstractContextManager[Launch]:
        drop_stale_bytecode(self.root)
        if self.name == "none":
            if self.settings.sandbox in _BACKENDS:
                raise ToolError(
                    f"The {self.settings.sandbox} sandbox does not work on this machine. "
                    'Set commands.sandbox to "auto".'
                )
            return nullcontext(Launch(argv))
        view = build_view(
            self.root,
            scratch=self._scratch,
            python=Path(self.python),
            readable=self.settings.readable_paths,
            private=self._private,
        )
        confined: AbstractContextManager[Launch] = _BACKENDS[self.name].confine(argv, view)
        return confined

    @cached_property
    def _scratch(self) -> Path:
        """Holds the private home and temporary folder. Kept between commands, for build caches."""
        folder = tempfile.TemporaryDirectory(prefix="stilts-", ignore_cleanup_errors=True)
        weakref.finalize(self, folder.cleanup)
        scratch = Path(folder.name).resolve()
        environment.furnish(scratch, self.python)
        return scratch
