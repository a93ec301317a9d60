"""A task's throwaway workspace: building it, running the task's code in it, and what changed."""

import sys
import tempfile
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from importlib.util import find_spec
from pathlib import Path

from stilts.app.evaluation import packages
from stilts.app.evaluation.tasks import Replacement, Task, TaskError
from stilts.app.home import home
from stilts.core.events import Emit, Notice
from stilts.safety.sandbox import Completed, Sandbox
from stilts.safety.settings import CommandSettings
from stilts.workspace.diff import unified_diff

_CODE_SECONDS = 30
_BY_PRODUCTS = {".git", "__pycache__"}
_MAX_DIFF_CHARS = 20_000


class Stage:
    def __init__(self, task: Task, root: Path, commands: CommandSettings) -> None:
        self.task = task
        self.root = root
        readable = (*commands.readable_paths, sys.prefix, sys.base_prefix)
        self._sandbox = Sandbox(
            root, commands.model_copy(update={"readable_paths": readable}), private=[home()]
        )
        self._original: dict[str, bytes] = {}

    async def build(self) -> None:
        task = self.task
        if task.package:
            packages.copy_code(task.package, self.root)
        for name, text in task.files.items():
            self._place(name).write_bytes(text.encode())
        for name, package in task.documents.items():
            packages.write_manual(package, self._place(name))
        self.replace("bug", task.bug)
        if task.setup and (error := failure(await self.python(task.setup))):
            raise TaskError(task, "setup", error)
        self._original = self._contents()

    def replace(self, key: str, replacements: Iterable[Replacement]) -> None:
        for name, old, new in replacements:
            path = self._place(name)
            data = path.read_bytes() if path.exists() else b""
            if old.encode() not in data:
                raise TaskError(self.task, key, f"{name} does not contain {old!r}")
            before, after = old.encode(), new.encode()
            path.write_bytes(data.replace(before, after) if before else data + after)

    async def python(self, code: str) -> Completed:
        """Run it in the sandbox: a check imports whatever the model wrote."""
        return await self._sandbox.run([sys.executable, "-c", code], timeout=_CODE_SECONDS)

    def altered(self) -> list[str]:
        """The original files that were changed or removed. New files do not count."""
        now = self._contents()
        return [name for name, data in self._original.items() if now.get(name) != data]

    def diff(self) -> str:
        old, new = self._original, self._contents()
        names = sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name))
        diffs = (_file_diff(name, old.get(name), new.get(name)) for name in names)
        return "".join(diffs)[:_MAX_DIFF_CHARS]

    def _place(self, name: str) -> Path:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _contents(self) -> dict[str, bytes]:
        names = (path.relative_to(self.root) for path in sorted(self.root.rglob("*")))
        return {
            name.as_posix(): path.read_bytes()
            for name in names
            if _BY_PRODUCTS.isdisjoint(name.parts)
            if (path := self.root / name).is_file() and not path.is_symlink()
        }


@asynccontextmanager
async def staged(task: Task, commands: CommandSettings) -> AsyncIterator[Stage]:
    with tempfile.TemporaryDirectory(prefix="stilts-task-", ignore_cleanup_errors=True) as folder:
        stage = Stage(task, Path(folder).resolve(), commands)
        await stage.build()
        yield stage


def gather_materials(tasks: Sequence[Task], emit: Emit) -> None:
    """Get all that the tasks need now, so that a long run does not stop halfway."""
    for task in tasks:
        if any(n.lower().endswith(".pdf") for n in task.documents) and not find_spec("reportlab"):
            raise TaskError(task, "documents", "making a PDF needs the extra stilts[eval].")
    for task in tasks:
        for package in filter(None, [task.package, *task.documents.values()]):
            if not packages.cached(package).exists():
                emit(Notice(content=f"Fetching {package}"))
                packages.fetch(package)


def failure(completed: Completed) -> str:
    """What went wrong, in a line; empty if nothing did."""
    if completed.timed_out:
        return "timed out"
    return "" if completed.ok else completed.output.strip().rpartition("\n")[2] or "failed"


def _file_diff(name: str, old: bytes | None, new: bytes | None) -> str:
    before, after = ((data or b"").decode(errors="replace") for data in (old, new))
    if "\0" in before + after:
        return f"Binary file {name} differs\n"
    return unified_diff(None if old is None else name, None if new is None else name, before, after)
