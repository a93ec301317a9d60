"""The GPUs that this machine has, and those that a build of llama.cpp can use."""

import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from stilts.core.errors import ModelError
from stilts.runtime.machine import MIB, system_file, this_machine
from stilts.runtime.programs import answer, on_path

_VENDORS = {"0x10de": "NVIDIA", "0x1002": "AMD", "0x8086": "Intel"}
_LISTED = re.compile(r"^ +(\w+): (.*) \((\d{1,12}) MiB, (\d{1,12}) MiB free\)\r?$", re.MULTILINE)
_NVIDIA_ROW = re.compile(r"^(?:NVIDIA )?(.+), (\d{1,12}), (\d{1,12})\r?$", re.MULTILINE)
# In a process of its own, since looking at a GPU takes some of its memory until exit.
_LIST_EMBEDDED = """
import xllamacpp
for d in xllamacpp.get_device_info():
    if "GPU" in d["type"].name:
        total, free = (d[key] >> 20 for key in ("memory_total", "memory_free"))
        print(f"  {d['name']}: {d['description']} ({total} MiB, {free} MiB free)")
"""


@dataclass(frozen=True)
class Gpu:
    name: str
    total: int = 0
    """Bytes of its own. 0 if it shares the system's, or does not say."""
    free: int = 0


def usable_gpus(program: Path | None) -> list[Gpu]:
    """As this llama.cpp program sees them, or else the embedded server."""
    if program:
        return listed_gpus(answer(program, "--list-devices"))
    return listed_gpus(answer(Path(sys.executable), "-P", "-c", _LIST_EMBEDDED))


def listed_gpus(listing: str) -> list[Gpu]:
    """Libraries such as BLAS are listed as devices too, with no memory."""
    return [
        Gpu(name) if device.startswith(("MTL", "Metal")) else _sized(name, total, free)
        for device, name, total, free in _LISTED.findall(listing)
        if int(total)
    ]


def installed_gpus(root: Path = Path("/")) -> list[Gpu]:
    """Each name begins with its maker's. `root` is the folder that holds `sys`."""
    if this_machine(root).apple_silicon:
        return [Gpu("Apple GPU")]
    nvidia = _nvidia_gpus()
    return nvidia + [g for g in _pci_gpus(root) if not (nvidia and g.name.startswith("NVIDIA"))]


def _sized(name: str, total_mib: str, free_mib: str) -> Gpu:
    return Gpu(name, int(total_mib) * MIB, int(free_mib) * MIB)


def _nvidia_gpus() -> list[Gpu]:
    with suppress(ModelError):
        if tool := on_path("nvidia-smi"):
            query = "--query-gpu=name,memory.total,memory.free"
            rows = _NVIDIA_ROW.findall(answer(tool, query, "--format=csv,noheader,nounits"))
            return [_sized(f"NVIDIA {name}", total, free) for name, total, free in rows]
    return []


def _pci_gpus(root: Path) -> Iterator[Gpu]:
    for device in sorted(root.glob("sys/bus/pci/devices/*")):
        maker = _VENDORS.get(system_file(device / "vendor"))
        # Intel's integrated graphics, always at this address, are seldom faster than the CPU.
        is_weak = maker == "Intel" and device.name.endswith(":00:02.0")
        if maker and system_file(device / "class").startswith("0x03") and not is_weak:
            total, used = (
                int(system_file(device / f"mem_info_vram_{n}") or 0) for n in ("total", "used")
            )
            yield Gpu(f"{maker} GPU", total, total - used)
