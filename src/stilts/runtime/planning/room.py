"""How much memory a tuning lets a model take."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from stilts.runtime.gpus import Gpu
from stilts.runtime.machine import MIB
from stilts.runtime.planning.estimate import Estimate
from stilts.runtime.settings import Tuning


@dataclass(frozen=True)
class Room:
    """Free bytes. A GPU that shares the system's memory has none of its own."""

    host: int
    gpu: int = 0

    def holds(self, need: Estimate) -> bool:
        return need.on_host <= self.host and need.on_gpu <= self.gpu


def gpu_room(gpus: Sequence[Gpu], tuning: Tuning) -> int:
    rooms = [max(0, gpu.free - tuning.fit_margin_mib * MIB) for gpu in gpus]
    if tuning.split_mode == "none":
        return sum(rooms[tuning.main_gpu : tuning.main_gpu + 1])
    shares = [(room, s) for room, s in zip(rooms, tuning.tensor_split, strict=False) if s]
    if not shares:
        return sum(rooms)
    # With fixed shares, the first GPU to fill sets the limit.
    whole = sum(share for _, share in shares)
    return round(min(room * whole / share for room, share in shares))


def vacated(gpus: Sequence[Gpu], freed: int) -> list[Gpu]:
    """As they would be without a server that holds `freed` bytes of them."""
    used = sum(gpu.total - gpu.free for gpu in gpus)
    share = min(1, freed / used) if used > 0 else 0
    return [replace(gpu, free=gpu.free + round((gpu.total - gpu.free) * share)) for gpu in gpus]
