"""What this process may really use of the machine, container limits included."""

import os
import platform
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

MIB = 2**20
GIB = 2**30

# Version 1 gives the group's own figures, and then the totals that include its children.
_CACHED_FILES = re.compile(r"^(?:total_)?((?:in)?active_file) (\d+)$", re.MULTILINE)


@dataclass(frozen=True)
class Machine:
    cores: int
    memory: int
    """In bytes."""
    apple_silicon: bool = False


def this_machine(root: Path = Path("/")) -> Machine:
    """`root` is the folder that holds `proc` and `sys`."""
    import psutil

    # More threads than physical cores only slow llama.cpp down.
    cores = [psutil.cpu_count(logical=False) or os.cpu_count() or 1]
    if hasattr(psutil.Process, "cpu_affinity"):
        cores.append(len(psutil.Process().cpu_affinity()))
    memory = [psutil.virtual_memory().total]
    for group in _control_groups(root):
        match _numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period]:
                cores.append(max(1, quota // period))
        memory += _numbers(group, "memory.max", "memory.limit_in_bytes")
    return Machine(
        min(cores), min(memory), (sys.platform, platform.machine()) == ("darwin", "arm64")
    )


def free_memory(root: Path = Path("/")) -> int:
    """The bytes that a new process could take. Cached files count, since they make way."""
    import psutil

    system = psutil.virtual_memory()
    free = [system.available]
    if sys.platform == "darwin":  # It keeps memory full, and compresses all that is not wired.
        free = [system.total - system.wired]
    for group in _control_groups(root):
        limit = _numbers(group, "memory.max", "memory.limit_in_bytes")
        used = _numbers(group, "memory.current", "memory.usage_in_bytes")
        if limit and used:
            cached = dict(_CACHED_FILES.findall(system_file(group / "memory.stat")))
            free.append(limit[0] - used[0] + sum(map(int, cached.values())))
    return max(0, min(free))


def _control_groups(root: Path) -> Iterator[Path]:
    """The folders of this process's cgroups, v1 or v2, and those above them, which bind it too."""
    for line in system_file(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        group = PurePosixPath(path.lstrip("/"))
        for folder in (group, *group.parents):
            yield root / "sys/fs/cgroup" / controllers / folder


def _numbers(folder: Path, *names: str) -> list[int]:
    """The limits in these files. "No limit" is spelt `max` or `-1`, and is left out."""
    return [
        int(word) for name in names for word in system_file(folder / name).split() if word.isdigit()
    ]


def system_file(path: Path) -> str:
    """Empty where the system has no such file."""
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def size_text(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
