"""What a model keeps in memory, layer by layer, as its GGUF header tells."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stilts.runtime.header import MOST_LAYERS, Tensor, read_contents

_BLOCK = re.compile(r"blk\.([0-9]{1,4})\.")
_EXPERTS = re.compile(r"\.ffn_(up|down|gate|gate_up)_(ch)?exps")
_RECURRENT = re.compile(r"\.(ssm_|shortconv\.|time_mix_)")
# Every so many layers, one sees the whole window. These families' files may leave that unsaid.
# Others, such as Mistral and Phi, name a sliding window that llama.cpp ignores.
_SLIDING_PERIODS = {
    "afmoe": 4,
    "cohere2": 4,
    "exaone4": 4,
    "gemma2": 2,
    "gemma3": 6,
    "gemma3n": 5,
    "gpt-oss": 2,
    "olmo2": 4,
    "plamo3": 8,
}


@dataclass(frozen=True)
class Layer:
    weights: int
    """Bytes, experts included."""
    experts: int
    keys: int
    """Numbers cached for each token."""
    values: int
    sliding: bool
    state: int
    """Numbers that a recurrent layer keeps for each slot, however long the prompt."""


@dataclass(frozen=True)
class Anatomy:
    layers: Sequence[Layer]
    tensors: Sequence[Tensor]
    output: int
    """Bytes of the output matrix, which may be the embeddings over again."""
    tied: bool
    trained_window: int
    sliding_window: int
    width: int
    feed_forward: int
    heads: int
    vocabulary: int

    @property
    def weights(self) -> int:
        return sum(tensor.size for tensor in self.tensors)

    @property
    def expert_layers(self) -> int:
        """The `cpu_experts` that takes in every layer with experts."""
        return max((n for n, layer in enumerate(self.layers, 1) if layer.experts), default=0)

    def window(self, wanted: int) -> int:
        return min(wanted, self.trained_window or wanted)


class _Fields:
    """The architecture's own fields. One that is absent or makes no sense is 0."""

    def __init__(self, fields: Mapping[str, Any]) -> None:
        self.architecture: str = fields["general.architecture"]
        self._fields = fields

    def raw(self, key: str) -> Any:
        return self._fields.get(f"{self.architecture}.{key}")

    def __call__(self, key: str, layer: int | None = None) -> int:
        """Of a field with a value for each layer, this layer's, or else the largest."""
        value = self.raw(key)
        if isinstance(value, list):
            value = max(value if layer is None else value[layer : layer + 1], default=0)
        return int(value) if isinstance(value, int | float) and 0 < value < 2**32 else 0


def read_anatomy(path: Path, projector: Path | None = None) -> Anatomy:
    """A `projector` adds its weights."""
    fields, tensors = read_contents(path)
    field = _Fields(fields)
    blocks: dict[int, list[Tensor]] = defaultdict(list)
    for tensor in tensors:
        if block := _BLOCK.match(tensor.name):
            blocks[int(block[1])].append(tensor)
    # Layers that draft further tokens come last, and are not run.
    count = min(field("block_count"), MOST_LAYERS) - field("nextn_predict_layers")
    named = {tensor.name: tensor for tensor in tensors}
    output = named.get("output.weight") or named.get("token_embd.weight")
    experts_used = field("expert_used_count") or 1
    return Anatomy(
        layers=[_layer(field, number, blocks[number]) for number in range(count)],
        tensors=tensors + (read_contents(projector)[1] if projector else []),
        output=output.size if output else 0,
        tied="output.weight" not in named,
        trained_window=field("context_length"),
        sliding_window=field("attention.sliding_window"),
        width=field("embedding_length"),
        feed_forward=field("expert_feed_forward_length") * experts_used
        or field("feed_forward_length") * experts_used,
        heads=field("attention.head_count"),
        vocabulary=output.shape[-1] if output else 0,
    )


def _layer(field: _Fields, number: int, tensors: Sequence[Tensor]) -> Layer:
    # The tensors tell a hybrid's layers apart, where each family's fields do so differently.
    recurrent = any(_RECURRENT.search(tensor.name) for tensor in tensors)
    attends = not recurrent or any(".attn_output." in tensor.name for tensor in tensors)
    borrows = number >= field("block_count") - field("attention.shared_kv_layers")
    sliding = _slides(field, number)
    keys, values = _cached(field, number, sliding) if attends and not borrows else (0, 0)
    return Layer(
        weights=sum(tensor.size for tensor in tensors),
        experts=sum(tensor.size for tensor in tensors if _EXPERTS.search(tensor.name)),
        keys=keys,
        values=values,
        sliding=sliding,
        state=_state(field) if recurrent else 0,
    )


def _slides(field: _Fields, number: int) -> bool:
    pattern = "attention.sliding_window_pattern"
    if not field("attention.sliding_window"):
        return False
    if isinstance(field.raw(pattern), list):
        return bool(field(pattern, number))
    period = field(pattern) or _SLIDING_PERIODS.get(field.architecture, 1)
    return number % period < period - 1


def _cached(field: _Fields, number: int, sliding: bool) -> tuple[int, int]:
    heads = field("attention.head_count", number)
    is_grouped = field.raw("attention.head_count_kv") is not None
    groups = field("attention.head_count_kv", number) if is_grouped else heads

    def length(key: str) -> int:
        usual = field(key) or field("embedding_length") // (heads or 1)
        return (sliding and field(f"{key}_swa")) or usual

    # Latent attention reads its values out of the keys.
    values = 0 if field("attention.key_length_mla") else length("attention.value_length")
    return groups * length("attention.key_length"), groups * values


def _state(field: _Fields) -> int:
    width = field("embedding_length")
    if head := field("wkv.head_size"):
        return width * (head + (field("token_shift_count") or 2))
    if span := field("shortconv.l_cache"):
        return width * (span - 1)
    inner, state = field("ssm.inner_size"), field("ssm.state_size")
    history = max(field("ssm.conv_kernel") - 1, 0) * (inner + 2 * field("ssm.group_count") * state)
    return history + inner * state
