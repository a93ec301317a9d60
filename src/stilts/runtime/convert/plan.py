"""What a checkpoint's config.json implies: its tensors, their GGUF names and their types."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gguf import GGML_QUANT_SIZES
from gguf import GGMLQuantizationType as Type
from pydantic import BaseModel, Field, PositiveFloat, PositiveInt

from stilts.runtime.convert.checkpoint import parsing
from stilts.runtime.errors import UnconvertibleError

QUANTS = ("Q4_0", "Q8_0", "F16")
# Each family, with the kinds of position scaling that can be written for it.
_FAMILIES = {"llama": ("default", "linear", "llama3"), "smollm3": ("default",)}
# Smaller models lose too much at four bits, and are fast enough at eight.
_FOUR_BIT_MINIMUM = 500_000_000


@dataclass(frozen=True)
class PlannedTensor:
    source: str
    name: str
    shape: tuple[int, ...]
    rotary: bool = False

    def type(self, quant: str) -> Type:
        if len(self.shape) == 1:
            return Type.F32
        if quant == "F16" or self.shape[-1] % GGML_QUANT_SIZES[Type[quant]][0]:
            return Type.F16
        return Type[quant] if self.name.startswith("blk.") else Type.Q8_0

    def size(self, quant: str) -> int:
        weights_per_block, block_size = GGML_QUANT_SIZES[self.type(quant)]
        return math.prod(self.shape) // weights_per_block * block_size


class Rope(BaseModel):
    rope_theta: PositiveFloat
    rope_type: str
    factor: PositiveFloat = 1
    low_freq_factor: PositiveFloat = 1
    high_freq_factor: PositiveFloat = 4
    original_max_position_embeddings: PositiveInt = 8192


class Plan(BaseModel):
    """The fields are those of config.json, with its defaults filled in."""

    model_type: str
    vocab_size: PositiveInt
    hidden_size: PositiveInt
    intermediate_size: PositiveInt
    num_hidden_layers: int = Field(gt=0, le=512)
    num_attention_heads: PositiveInt
    num_key_value_heads: PositiveInt
    head_dim: int = Field(gt=0, multiple_of=2)
    max_position_embeddings: PositiveInt = 2048
    rms_norm_eps: PositiveFloat = 1e-6
    tie_word_embeddings: bool
    rope: Rope
    prefix: str = "model"
    """Of the language model's tensors."""
    sees: bool = False
    """It has a vision encoder too, which becomes a projector."""

    def tensors(self) -> Iterator[PlannedTensor]:
        width, inner = self.hidden_size, self.intermediate_size
        queries = self.num_attention_heads * self.head_dim
        keys = self.num_key_value_heads * self.head_dim
        embedding = (self.vocab_size, width)
        yield PlannedTensor(f"{self.prefix}.embed_tokens.weight", "token_embd.weight", embedding)
        for layer in range(self.num_hidden_layers):
            for source, name, shape in (
                ("input_layernorm", "attn_norm", (width,)),
                ("self_attn.q_proj", "attn_q", (queries, width)),
                ("self_attn.k_proj", "attn_k", (keys, width)),
                ("self_attn.v_proj", "attn_v", (keys, width)),
                ("self_attn.o_proj", "attn_output", (width, queries)),
                ("post_attention_layernorm", "ffn_norm", (width,)),
                ("mlp.gate_proj", "ffn_gate", (inner, width)),
                ("mlp.up_proj", "ffn_up", (inner, width)),
                ("mlp.down_proj", "ffn_down", (width, inner)),
            ):
                yield PlannedTensor(
                    f"{self.prefix}.layers.{layer}.{source}.weight",
                    f"blk.{layer}.{name}.weight",
                    shape,
                    rotary=name in ("attn_q", "attn_k"),
                )
        yield PlannedTensor(f"{self.prefix}.norm.weight", "output_norm.weight", (width,))
        if not self.tie_word_embeddings:
            yield PlannedTensor("lm_head.weight", "output.weight", embedding)

    @property
    def default_quant(self) -> str:
        parameters = sum(math.prod(tensor.shape) for tensor in self.tensors())
        return "Q4_0" if parameters >= _FOUR_BIT_MINIMUM else "Q8_0"

    def size(self, quant: str) -> int:
        return sum(tensor.size(quant) for tensor in self.tensors())


def read_plan(path: Path) -> Plan:
    with parsing(path.name):
        whole = json.loads(path.read_bytes())
        sees = whole.get("model_type") == "idefics3"
        config = {
            k: v for k, v in (whole["text_config"] if sees else whole).items() if v is not None
        }
        family = config.get("model_type", "unknown")
        if family not in _FAMILIES:
            raise UnconvertibleError(
                f"it is a {family} model, and only Llama, SmolLM3 and SmolVLM are supported"
            )
        # Transformers 5 renamed rope_scaling and moved rope_theta into it.
        scaling = config.get("rope_parameters") or config.get("rope_scaling") or {}
        rope = {
            "rope_theta": config.get("rope_theta", 10_000),
            "rope_type": scaling.get("type", "default"),
            **scaling,
        }
        _refuse_variants(config, rope["rope_type"])
        heads = config["num_attention_heads"]
        defaults = {
            "num_key_value_heads": heads,
            "head_dim": config["hidden_size"] // max(heads, 1),
            "tie_word_embeddings": family == "smollm3",
        }
        own = {"rope": rope, "sees": sees, "prefix": "model.text_model" if sees else "model"}
        return Plan.model_validate(defaults | config | own)


def _refuse_variants(config: dict[str, Any], rope_type: str) -> None:
    """These would convert without complaint, into a model that talks nonsense."""
    variants = {
        "quantised weights": "quantization_config" in config,
        "bias terms": config.get("attention_bias") or config.get("mlp_bias"),
        "an activation other than SiLU": config.get("hidden_act", "silu") != "silu",
        f"{rope_type} position scaling": rope_type not in _FAMILIES[config["model_type"]],
        "an unusual layer pattern": config.get("no_rope_layer_interval", 4) != 4,
    }
    for variant, present in variants.items():
        if present:
            raise UnconvertibleError(f"a checkpoint with {variant} is not supported")
