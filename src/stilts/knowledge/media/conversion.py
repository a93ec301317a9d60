"""Converts a Whisper checkpoint to the form that faster-whisper loads, without torch."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import WhisperSpec
from tokenizers import Tokenizer

from stilts.runtime.convert.checkpoint import Rows, parsing, read_tensors

_SECONDS_A_TICK = 0.02


class _Checkpoint:
    def __init__(self, path: Path) -> None:
        self._tensors = read_tensors(path)

    def read(self, name: str) -> Rows:
        tensor = self._tensors[f"model.{name}"]
        return np.concatenate(list(tensor.rows(4096))).reshape(tensor.shape)

    def linear(self, spec: Any, *names: str) -> None:
        """Several become one matrix. Whisper's keys have no bias."""
        weights = [self.read(f"{name}.weight") for name in names]
        spec.weight = np.concatenate(weights)
        spec.bias = np.concatenate(
            [
                np.zeros(len(weight), np.float32)
                if name.endswith("k_proj")
                else self.read(f"{name}.bias")
                for name, weight in zip(names, weights, strict=True)
            ]
        )

    def norm(self, spec: Any, name: str) -> None:
        spec.gamma, spec.beta = self.read(f"{name}.weight"), self.read(f"{name}.bias")

    def attention(self, spec: Any, name: str, *fused: str) -> None:
        for linear, parts in zip(spec.linear, (*fused, "out"), strict=True):
            self.linear(linear, *(f"{name}.{part}_proj" for part in parts.split()))
        self.norm(spec.layer_norm, f"{name}_layer_norm")

    def stack(self, spec: Any, side: str) -> None:
        spec.position_encodings.encodings = self.read(f"{side}.embed_positions.weight")
        self.norm(spec.layer_norm, f"{side}.layer_norm")
        for number, layer in enumerate(spec.layer):
            name = f"{side}.layers.{number}"
            self.attention(layer.self_attention, f"{name}.self_attn", "q k v")
            if side == "decoder":
                self.attention(layer.attention, f"{name}.encoder_attn", "q", "k v")
            self.linear(layer.ffn.linear_0, f"{name}.fc1")
            self.linear(layer.ffn.linear_1, f"{name}.fc2")
            self.norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")


def convert(source: Path, target: Path) -> None:
    """The weights are stored in eight bits."""
    with parsing("checkpoint"):
        config = json.loads((source / "config.json").read_bytes())
        generation = json.loads((source / "generation_config.json").read_bytes())
        spec = WhisperSpec(
            config["encoder_layers"],
            config["encoder_attention_heads"],
            config["decoder_layers"],
            config["decoder_attention_heads"],
        )
        checkpoint = _Checkpoint(source / "model.safetensors")
        checkpoint.stack(spec.encoder, "encoder")
        checkpoint.stack(spec.decoder, "decoder")
        checkpoint.linear(spec.encoder.conv1, "encoder.conv1")
        checkpoint.linear(spec.encoder.conv2, "encoder.conv2")
        embeddings = checkpoint.read("decoder.embed_tokens.weight")
        spec.decoder.embeddings.weight = spec.decoder.projection.weight = embeddings
        spec.register_vocabulary(_vocabulary(source, config["vocab_size"]))
        spec.config.suppress_ids = generation.get("suppress_tokens", [])
        spec.config.suppress_ids_begin = generation.get("begin_suppress_tokens", [])
        spec.config.lang_ids = sorted(generation.get("lang_to_id", {}).values())
        spec.config.alignment_heads = generation.get("alignment_heads") or [
            (layer, head)
            for layer in range(config["decoder_layers"] // 2, config["decoder_layers"])
            for head in range(config["decoder_attention_heads"])
        ]
        spec.validate()
    spec.optimize(quantization="int8")
    spec.save(str(target))
    for name in ("tokenizer.json", "preprocessor_config.json"):
        shutil.copyfile(source / name, target / name)


def _vocabulary(source: Path, size: int) -> list[str]:
    """Older tokenizers leave out the timestamps, which come last."""
    numbers = Tokenizer.from_file(str(source / "tokenizer.json")).get_vocab()
    tokens = sorted(numbers, key=numbers.__getitem__)[:size]
    return tokens + [f"<|{tick * _SECONDS_A_TICK:.2f}|>" for tick in range(size - len(tokens))]
