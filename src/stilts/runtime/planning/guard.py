"""Admits a model only if its weights and cache fit in the memory that is free.

`reclaimable` is the memory of whatever the model would replace. GPUs are slow to ask, so they
are asked only about a model that system memory alone cannot hold.
"""

from pathlib import Path

from stilts.runtime.gpus import installed_gpus, usable_gpus
from stilts.runtime.machine import free_memory, size_text
from stilts.runtime.planning.anatomy import Anatomy, read_anatomy
from stilts.runtime.planning.estimate import estimate
from stilts.runtime.planning.room import gpu_room
from stilts.runtime.programs import own_program
from stilts.runtime.settings import RuntimeSettings

_OVERRIDE = "set runtime.memory_guard = false to load it anyway."
# For cache and buffers, where there is no header to work them out from.
_ALLOWANCE = 0.2


def refusal(
    path: Path, context_window: int, settings: RuntimeSettings, *, reclaimable: int = 0
) -> str:
    """One line on why this GGUF model must not load, or nothing. A bad file raises `ModelError`."""
    if not settings.memory_guard:
        return ""
    return refusal_for_model(read_anatomy(path), context_window, settings, reclaimable=reclaimable)


def refusal_for_model(
    model: Anatomy, context_window: int, settings: RuntimeSettings, *, reclaimable: int = 0
) -> str:
    """Like `refusal`, once the file is read. The memory of RPC workers is not ours to judge."""
    if not settings.memory_guard or settings.rpc:
        return ""
    need, free = estimate(model, context_window, settings), free_memory() + reclaimable
    if need.total > free and (room := gpu_room(usable_gpus(own_program(settings)), settings)):
        need = estimate(model, context_window, settings, gpu=True)
        free += min(room, need.on_gpu)
    if need.total <= free:
        return ""
    return (
        f"It needs {size_text(need.total)} of memory (weights {size_text(need.weights)}, "
        f"cache {size_text(need.cache)} for {model.window(context_window):,} tokens), and "
        f"{size_text(free)} is free. See `stilts vram` for settings that fit, or {_OVERRIDE}"
    )


def refusal_for_size(size: int, settings: RuntimeSettings, *, reclaimable: int = 0) -> str:
    """For weights of `size` bytes that another server will load, on any GPU that it likes."""
    if not settings.memory_guard:
        return ""
    need, free = round(size * (1 + _ALLOWANCE)), free_memory() + reclaimable
    if need > free:
        free += sum(gpu.free for gpu in installed_gpus())
    if need <= free:
        return ""
    return (
        f"It needs about {size_text(need)} of memory (weights {size_text(size)}), and "
        f"{size_text(free)} is free. Choose a smaller model, or {_OVERRIDE}"
    )
