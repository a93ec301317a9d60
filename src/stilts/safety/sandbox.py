"""Running a command with the workspace writable, and little else in reach."""

import asyncio
import os
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path

from stilts.core.errors import ToolError
from stilts.safety import bubblewrap, environment, landlock, seatbelt
from stilts.safety.bytecode import drop_stale_bytecode
from stilts.safety.environment import Scratch
from stilts.safety.jobs import Jobs
from stilts.safety.process import Completed, Launch, Output, run_process
from stilts.safety.settings import MAX_TIMEOUT_SECONDS, CommandSettings
from stilts.safety.toolchains import project_python
from stilts.safety.view import USUAL, Reach, build_view, holds_home

__all__ = ["Completed", "Sandbox"]

BACKENDS = {"bubblewrap": bubblewrap, "landlock": landlock, "seatbelt": seatbelt}


class Sandbox:
    def __init__(self, root: Path, settings: CommandSettings, private: Sequence[Path] = ()) -> None:
        """Folders in `private` stay hidden even inside the workspace, as $STILTS_HOME does."""
        self.root = root.resolve()
        self.settings = settings
        self.jobs = Jobs()
        self.variables: dict[str, str] = {}
        """What the user has set for this session's commands."""
        self._private = list(private)
        if state := os.environ.get("STILTS_HOME"):
            self._private.append(Path(state).expanduser())

    @cached_property
    def name(self) -> str:
        """The first backend that the settings allow and that works here, or "none"."""
        allowed = (name for name in BACKENDS if self.settings.sandbox in ("auto", name))
        return next((name for name in allowed if BACKENDS[name].available()), "none")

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

    @property
    def private(self) -> list[Path]:
        """The folders that no approval opens to a command."""
        return [*self._private, self._scratch.folder]

    async def run(
        self,
        argv: Sequence[str],
        *,
        timeout: float | None = None,
        stdin: str = "",
        max_chars: int = 8_000,
        reach: Reach = USUAL,
    ) -> Completed:
        seconds = min(timeout or self.settings.timeout_seconds, MAX_TIMEOUT_SECONDS)
        return await self.stream(argv, Output(max_chars), timeout=seconds, stdin=stdin, reach=reach)

    async def stream(
        self,
        argv: Sequence[str],
        output: Output,
        *,
        timeout: float | None = None,
        stdin: str = "",
        reach: Reach = USUAL,
    ) -> Completed:
        """Like `run`, but `output` can be read meanwhile, and no `timeout` means no limit."""
        if any("\0" in word for word in argv):
            raise ToolError("A command cannot contain a NUL character. Remove it.")
        try:
            with self._scratch_for(reach) as scratch:
                env = environment.variables(scratch, self.python) | self.variables
                if reach.network:
                    env |= environment.network_variables()
                with await asyncio.to_thread(self._prepare, argv, reach, scratch) as launch:
                    return await run_process(
                        launch, output, cwd=self.root, env=env, stdin=stdin, timeout=timeout
                    )
        except (OSError, UnicodeError) as error:
            raise ToolError(f"The command could not be started: {error}.") from None

    async def aclose(self) -> None:
        """End whatever is still running."""
        await self.jobs.aclose()

    def _prepare(
        self, argv: Sequence[str], reach: Reach, scratch: Scratch
    ) -> AbstractContextManager[Launch]:
        if not reach.read_only:
            drop_stale_bytecode(self.root)
        if self.name == "none":
            if self.settings.sandbox in BACKENDS:
                raise ToolError(
                    f"The {self.settings.sandbox} sandbox does not work on this machine. "
                    'Set commands.sandbox to "auto".'
                )
            return nullcontext(Launch(argv))
        view = build_view(
            self.root,
            reach,
            scratch=scratch,
            python=Path(self.python),
            readable=self._readable,
            private=self._private,
        )
        confined: AbstractContextManager[Launch] = BACKENDS[self.name].confine(argv, view)
        return confined

    @property
    def _readable(self) -> list[Path]:
        paths = (self.root / Path(path).expanduser() for path in self.settings.readable_paths)
        return [Path(os.path.normpath(path)) for path in paths]

    @contextmanager
    def _scratch_for(self, reach: Reach) -> Iterator[Scratch]:
        if reach == USUAL:
            yield self._scratch
            return
        with _temporary_folder() as name:
            if reach.network or reach.grant:
                # It must find no settings that an earlier command left, and leave them nothing.
                yield self._furnished(name, *([reach.grant.alias] if reach.grant else []))
            else:
                yield self._scratch._replace(temporary=Path(name).resolve())

    @cached_property
    def _scratch(self) -> Scratch:
        """Holds the private home and temporary folder. Kept between commands, for build caches."""
        folder = _temporary_folder()
        weakref.finalize(self, folder.cleanup)
        return self._furnished(folder.name)

    def _furnished(self, name: str, *granted: Path) -> Scratch:
        return environment.furnish(Path(name).resolve(), self.python, [*self._readable, *granted])


def _temporary_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="stilts-", ignore_cleanup_errors=True)
