"""How much of the GPUs' memory a tuning lets a model take."""

from collections.abc import Sequence

from stilts.runtime.gpus import Gpu
from stilts.runtime.machine import MIB
from stilts.runtime.settings import Tuning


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
