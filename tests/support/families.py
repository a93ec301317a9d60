"""Tiny GGUF models of the families whose caches differ. Their weights are all the same."""

from contextlib import closing

import gguf
import numpy as np

from tests.support.checkpoint import TEMPLATE, tokenizer

LAYERS, WIDTH, HEAD, HEADS, GROUPS, HIDDEN, EXPERTS, WINDOW = 6, 64, 64, 4, 2, 96, 4, 32_768

_FIELDS = {
    "block_count": LAYERS,
    "context_length": WINDOW,
    "embedding_length": WIDTH,
    "feed_forward_length": HIDDEN,
    "attention.head_count": HEADS,
    "attention.head_count_kv": GROUPS,
    "attention.key_length": HEAD,
    "attention.value_length": HEAD,
    "attention.layer_norm_rms_epsilon": 1e-5,
}
_ATTENTION = {
    "attn_norm": (WIDTH,),
    "attn_q": (HEADS * HEAD, WIDTH),
    "attn_k": (GROUPS * HEAD, WIDTH),
    "attn_v": (GROUPS * HEAD, WIDTH),
    "attn_output": (WIDTH, HEADS * HEAD),
    "attn_q_norm": (HEAD,),
    "attn_k_norm": (HEAD,),
}
_DENSE = {"ffn_gate": (HIDDEN, WIDTH), "ffn_up": (HIDDEN, WIDTH), "ffn_down": (WIDTH, HIDDEN)}
_ROUTED = {f"{name}_exps": (EXPERTS, *shape) for name, shape in _DENSE.items()}
_DELTA_NET = {
    "attn_norm": (WIDTH,),
    "attn_qkv": (1024, WIDTH),
    "attn_gate": (512, WIDTH),
    "ssm_conv1d": (1024, 4),
    "ssm_dt.bias": (4,),
    "ssm_a": (4,),
    "ssm_beta": (4, WIDTH),
    "ssm_alpha": (4, WIDTH),
    "ssm_norm": (128,),
    "ssm_out": (WIDTH, 512),
}


def _norms(*names):
    return {f"{name}_norm": (WIDTH,) for name in names}


def _hybrid_layer(number):
    gated = _ATTENTION | {"attn_q": (2 * HEADS * HEAD, WIDTH)}
    return (gated if number % 3 == 2 else _DELTA_NET) | _DENSE | _norms("post_attention")


# Each family's architecture, its own fields, and the tensors of a layer.
FAMILIES = {
    "grouped": ("qwen3", {}, lambda _: _ATTENTION | _DENSE | _norms("ffn")),
    "sliding": (
        "gemma3",
        {"attention.sliding_window": 512},
        lambda _: _ATTENTION | _DENSE | _norms("ffn", "post_attention", "post_ffw"),
    ),
    "experts": (
        "qwen3moe",
        {"expert_count": EXPERTS, "expert_used_count": 2, "expert_feed_forward_length": HIDDEN},
        lambda _: _ATTENTION | _ROUTED | _norms("ffn") | {"ffn_gate_inp": (EXPERTS, WIDTH)},
    ),
    "hybrid": (
        "qwen35",
        {
            "full_attention_interval": 3,
            "rope.dimension_sections": [11, 11, 10, 0],
            "ssm.conv_kernel": 4,
            "ssm.inner_size": 512,
            "ssm.state_size": 128,
            "ssm.time_step_rank": 4,
            "ssm.group_count": 2,
        },
        _hybrid_layer,
    ),
}


def write_model(folder, family, fields=()):
    architecture, own_fields, layer = FAMILIES[family]
    tokens = [*tokenizer()["model"]["vocab"], "<|im_end|>"]
    shapes = {"token_embd": (len(tokens), WIDTH), **_norms("output")}
    for number in range(LAYERS):
        shapes |= {f"blk.{number}.{name}": shape for name, shape in layer(number).items()}
    with closing(gguf.GGUFWriter(path := folder / f"{family}.gguf", architecture)) as writer:
        for key, value in (_FIELDS | own_fields | dict(fields)).items():
            add = {int: writer.add_uint32, float: writer.add_float32, list: writer.add_array}
            add.get(type(value), writer.add_string)(f"{architecture}.{key}", value)
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre("gpt-2")
        writer.add_token_list(tokens)
        writer.add_token_merges(["h i"])
        writer.add_eos_token_id(len(tokens) - 1)
        writer.add_chat_template(TEMPLATE)
        for name, shape in shapes.items():
            suffix = "" if name.endswith((".bias", "ssm_a")) else ".weight"
            writer.add_tensor(name + suffix, np.full(shape, 0.01, np.float32))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    return path
