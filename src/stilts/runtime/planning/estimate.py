"""The memory that llama.cpp takes for a model, a window and a tuning."""

import platform
from dataclasses import dataclass

from stilts.runtime.machine import MIB
from stilts.runtime.planning.anatomy import Anatomy, Layer
from stilts.runtime.settings import CacheType, Tuning
from stilts.runtime.tuning import CHECKPOINTS, batch_sizes

_BYTES_PER_32: dict[CacheType, int] = {
    "f32": 128,
    "f16": 64,
    "bf16": 64,
    "q8_0": 34,
    "q5_1": 24,
    "q5_0": 22,
    "q4_1": 20,
    "q4_0": 18,
    "iq4_nl": 18,
}
_FLOAT = 4
_CELL_BLOCK = 256
# Round figures for the server with no model, and for each word of its tokenizer.
_PROGRAM = 60 * MIB
_PER_WORD = 500
# The types that llama.cpp rearranges for the CPU: Q4_0, Q4_K, IQ4_NL and MXFP4, and on Arm
# also Q8_0, Q5_K and Q6_K.
_ON_ARM = platform.machine().lower() in ("arm64", "aarch64")
_REPACKED = {2, 12, 20, 39} | ({8, 13, 14} if _ON_ARM else set())


@dataclass(frozen=True)
class Estimate:
    """In bytes."""

    weights: int
    cache: int
    buffers: int
    """Working space, and the program itself."""
    total: int
    on_gpu: int
    """The part of the total that is asked of the GPUs."""
    growth: int
    """System memory that displaced prompts and checkpoints may come to take, beyond the total."""
    file_copy: int
    """Pages of the mapped file that were copied. They look resident, but make way for others."""

    @property
    def on_host(self) -> int:
        return self.total - self.on_gpu


def estimate(model: Anatomy, window: int, tuning: Tuning, *, gpu: bool = False) -> Estimate:
    """With a GPU, `gpu_layers = "auto"` counts as all of them."""
    window = _padded(model.window(window))
    placed = len(model.layers) + 1 if isinstance(tuning.gpu_layers, str) else tuning.gpu_layers
    placed *= gpu
    _, step = batch_sizes(tuning.batch_size, tuning.ubatch_size, gpu=placed > 0)
    recent = min(window, _padded(model.sliding_window * tuning.slots + step))

    def cache(layer: Layer) -> int:
        tokens = recent if layer.sliding and not tuning.swa_full else window
        return tokens * _per_token(layer, tuning) + layer.state * _FLOAT * tuning.slots

    weights, work, on_gpu = model.weights, _working_space(model, window, step, tuning), 0
    if placed:
        # The output matrix counts as a layer and goes first, then the layers from the last back.
        weights += model.output * model.tied
        on_gpu = model.output + work
        for number, layer in enumerate(model.layers):
            if number > len(model.layers) - placed:
                left_behind = layer.experts if number < tuning.cpu_experts else 0
                on_gpu += layer.weights - left_behind + cache(layer)
    cached, buffers = sum(map(cache, model.layers)), work + _PROGRAM + model.vocabulary * _PER_WORD
    return Estimate(
        weights=weights,
        cache=cached,
        buffers=buffers,
        total=weights + cached + buffers,
        on_gpu=on_gpu,
        growth=tuning.cache_ram_mib * MIB + _checkpoint(model, tuning) * CHECKPOINTS * tuning.slots,
        file_copy=_repacked(model) if tuning.mmap and not placed else 0,
    )


def _padded(tokens: int) -> int:
    return -(-tokens // _CELL_BLOCK) * _CELL_BLOCK


def _per_token(layer: Layer, tuning: Tuning) -> int:
    key, value = _BYTES_PER_32[tuning.cache_type_k], _BYTES_PER_32[tuning.cache_type_v]
    return (layer.keys * key + layer.values * value) // 32


def _working_space(model: Anatomy, window: int, step: int, tuning: Tuning) -> int:
    """The widest point of one step. Layers take turns at the same space."""
    feed_forward = 3 * model.feed_forward
    scores = window * model.heads if tuning.flash_attention == "off" else 0
    return _FLOAT * min(step, window) * (max(feed_forward, scores) + 4 * model.width + window)


def _checkpoint(model: Anatomy, tuning: Tuning) -> int:
    """A copy of whatever cannot be rewound."""
    sliding = sum(_per_token(layer, tuning) for layer in model.layers if layer.sliding)
    state = sum(layer.state for layer in model.layers) * _FLOAT
    return state + (0 if tuning.swa_full else sliding * model.sliding_window)


def _repacked(model: Anatomy) -> int:
    return sum(t.size for t in model.tensors if t.kind in _REPACKED and t.name.startswith("blk."))
