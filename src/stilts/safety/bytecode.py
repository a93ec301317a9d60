"""Keeping Python from running code that has since been edited."""

import os
from collections import deque
from contextlib import suppress
from itertools import islice
from pathlib import Path

_MAX_ENTRIES = 10_000
_NOT_SOURCE = ("node_modules", "site-packages")


def drop_stale_bytecode(root: Path) -> None:
    """Delete cached bytecode whose source changed after it was written.

    Python compares only size and whole seconds, so it misses a quick edit of `+` to `-`.
    Ignoring every cache instead would recompile the project's dependencies on each run.
    """
    folders = deque([str(root)])
    remaining = _MAX_ENTRIES
    while folders and remaining:
        with suppress(OSError), os.scandir(folders.popleft()) as entries:
            for entry in islice(entries, remaining):
                remaining -= 1
                if not entry.is_dir(follow_symlinks=False):
                    continue
                if entry.name == "__pycache__":
                    _drop_from(Path(entry.path))
                elif not entry.name.startswith(".") and entry.name not in _NOT_SOURCE:
                    folders.append(entry.path)


def _drop_from(cache: Path) -> None:
    for compiled in cache.glob("*.pyc"):
        with suppress(OSError):
            source = (cache.parent / f"{compiled.name.partition('.')[0]}.py").stat()
            if max(source.st_mtime_ns, source.st_ctime_ns) >= compiled.stat().st_mtime_ns:
                compiled.unlink()
