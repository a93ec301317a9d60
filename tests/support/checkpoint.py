"""A Llama checkpoint with random weights, small enough to convert and serve in an instant."""

import json
import struct

import numpy as np

WINDOW = 512
MARKERS = ["<|im_start|>", "<|im_end|>", "<think>", "</think>", "<code>"]
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
CONFIG = {
    "model_type": "llama",
    "vocab_size": 272,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "max_position_embeddings": WINDOW,
    "tie_word_embeddings": True,
    "rope_scaling": None,
}
_SHAPES = {
    "model.embed_tokens": (272, 64),
    "model.layers.0.input_layernorm": (64,),
    "model.layers.0.self_attn.q_proj": (64, 64),
    "model.layers.0.self_attn.k_proj": (32, 64),
    "model.layers.0.self_attn.v_proj": (32, 64),
    "model.layers.0.self_attn.o_proj": (64, 64),
    "model.layers.0.post_attention_layernorm": (64,),
    "model.layers.0.mlp.gate_proj": (96, 64),
    "model.layers.0.mlp.up_proj": (96, 64),
    "model.layers.0.mlp.down_proj": (64, 96),
    "model.norm": (64,),
    "lm_head": (272, 64),
}
_random = np.random.default_rng(0)
# Multiples of 1/256 below 1/4 are exact in every one of the stored types.
WEIGHTS = {
    f"{name}.weight": (_random.integers(-64, 64, shape) / 256).astype("<f4")
    for name, shape in _SHAPES.items()
}


def tokenizer():
    printable = [b for b in range(256) if 33 <= b <= 126 or (b >= 161 and b != 173)]
    symbols = [chr(b) for b in printable] + [chr(256 + i) for i in range(256 - len(printable))]
    vocab = {token: index for index, token in enumerate([*symbols, "hi"])}
    return {
        "model": {"type": "BPE", "vocab": vocab, "merges": [["h", "i"]]},
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True},
        "added_tokens": [
            {"id": len(vocab) + index, "content": marker, "special": marker != "<code>"}
            for index, marker in enumerate(MARKERS)
        ],
    }


def safetensors(weights, dtype="BF16"):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, values in weights.items():
        stored = {"BF16": values.view("<u2")[..., 1::2], "F16": values.astype("<f2")}
        raw = stored.get(dtype, values).tobytes()
        offsets = [len(data), len(data) + len(raw)]
        header[name] = {"dtype": dtype, "shape": values.shape, "data_offsets": offsets}
        data += raw
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def checkpoint(dtype="BF16", **config):
    """The files of a repository, by name."""
    documents = {
        "config.json": CONFIG | config,
        "tokenizer.json": tokenizer(),
        "tokenizer_config.json": {"eos_token": "<|im_end|>", "chat_template": TEMPLATE},
    }
    files = {name: json.dumps(document).encode() for name, document in documents.items()}
    return files | {"model.safetensors": safetensors(WEIGHTS, dtype)}
