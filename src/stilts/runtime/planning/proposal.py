"""The least that must be given up for a model to fit."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from stilts.runtime.planning.anatomy import Anatomy
from stilts.runtime.planning.estimate import Estimate, estimate
from stilts.runtime.planning.room import Room
from stilts.runtime.settings import Tuning

_LEAST_WINDOW = 4096
_UNQUANTISED = ("f32", "f16", "bf16")


@dataclass(frozen=True)
class Proposal:
    changes: dict[str, Any]
    """By their keys in `config.toml`. Empty if the model fits as it is."""
    need: Estimate


def propose(model: Anatomy, window: int, tuning: Tuning, room: Room) -> Proposal | None:
    window, gpu = model.window(window), room.gpu > 0
    for tokens, update in _sacrifices(model, window, tuning, gpu):
        need = estimate(model, tokens, tuning.model_copy(update=update), gpu=gpu)
        if room.holds(need):
            changes = {f"runtime.{k}": v for k, v in update.items() if v != getattr(tuning, k)}
            return Proposal(({"context_window": tokens} if tokens < window else {}) | changes, need)
    return None


def _sacrifices(
    model: Anatomy, window: int, tuning: Tuning, gpu: bool
) -> Iterator[tuple[int, dict[str, Any]]]:
    """From the slightest: precision, experts, context, whole layers, and last the second slot."""
    yield window, {}
    lean: dict[str, Any] = {
        key: "q8_0"
        for key in ("cache_type_k", "cache_type_v")
        if getattr(tuning, key) in _UNQUANTISED
    }
    if tuning.flash_attention == "off":
        lean["flash_attention"] = "auto"
    yield window, lean
    windows = [window]
    while windows[-1] > _LEAST_WINDOW:
        windows.append(max(windows[-1] // 2, _LEAST_WINDOW))
    most_experts = max(tuning.cpu_experts, model.expert_layers * gpu)
    layers = len(model.layers) + 1 if isinstance(tuning.gpu_layers, str) else tuning.gpu_layers
    for slots in dict.fromkeys((min(tuning.slots, 2), 1)):
        base = lean | {"slots": slots, "swa_full": False}
        for tokens in windows:
            for experts in range(tuning.cpu_experts, most_experts + 1):
                yield tokens, base | {"cpu_experts": experts}
        for tokens in windows:
            for fewer in reversed(range(layers * gpu)):
                yield tokens, base | {"cpu_experts": most_experts, "gpu_layers": fewer}
