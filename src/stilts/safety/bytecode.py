"""Keeping Python from running code that has since been edited."""

import os
import time
from collections import deque
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path

_MAX_ENTRIES = 10_000
_NOT_SOURCE = ("node_modules", "site-packages")
_TICK_NS = 2_000_000_000  # The coarsest file times in common use.


def drop_stale_bytecode(root: Path) -> None:
    """Delete cached bytecode whose source changed after it was written.

    Python compares only size and whole seconds, so it misses a quick edit of `+` to `-`.
    Ignoring every cache instead would recompile the project's dependencies on each run.
    """
    folders = deque([str(root)])
    remaining = _MAX_ENTRIES
    while folders and remaining > 0:
        with suppress(OSError):
            folder = folders.popleft()
            changed_ns = os.stat(folder).st_mtime_ns  # noqa: PTH116 - a Path costs more than a stat
            is_settled = time.time_ns() - changed_ns > _TICK_NS
            count, names = (_listing if is_settled else _listing.__wrapped__)(folder, changed_ns)
            remaining -= count
            for name in names:
                if name == "__pycache__":
                    _drop_from(Path(folder, name))
                elif not name.startswith(".") and name not in _NOT_SOURCE:
                    folders.append(f"{folder}{os.sep}{name}")


@lru_cache(maxsize=_MAX_ENTRIES)
def _listing(folder: str, changed_ns: int) -> tuple[int, tuple[str, ...]]:
    """How many entries a folder has, and which of them are folders."""
    with os.scandir(folder) as scan:
        entries = list(islice(scan, _MAX_ENTRIES))
    return len(entries), tuple(each.name for each in entries if each.is_dir(follow_symlinks=False))


def _drop_from(cache: Path) -> None:
    for compiled in cache.glob("*.pyc"):
        with suppress(OSError):
            source = (cache.parent / f"{compiled.name.partition('.')[0]}.py").stat()
            if max(source.st_mtime_ns, source.st_ctime_ns) >= compiled.stat().st_mtime_ns:
                compiled.unlink()
