"""Writes the GGUF file, a block of rows at a time."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import gguf
import numpy as np

from stilts.runtime.convert.checkpoint import Rows, read_tensors
from stilts.runtime.convert.plan import Plan
from stilts.runtime.convert.vocabulary import Vocabulary
from stilts.runtime.errors import UnconvertibleError

_BLOCK_WEIGHTS = 2**18


def write_gguf(
    output: Path, plan: Plan, vocabulary: Vocabulary, shards: list[Path], quant: str
) -> Iterator[int]:
    """Yields the bytes of weights written so far, often enough for the caller to stop promptly."""
    stored = {name: tensor for shard in shards for name, tensor in read_tensors(shard).items()}
    for tensor in plan.tensors():
        if tensor.source not in stored or stored[tensor.source].shape != tensor.shape:
            raise UnconvertibleError(f"its {tensor.source} does not match its config.json")
    _write_header(output, plan, vocabulary, quant)
    written = 0
    with output.open("ab") as file:
        for tensor in plan.tensors():
            file.write(bytes(-file.tell() % gguf.GGUF_DEFAULT_ALIGNMENT))
            heads = max(1, _BLOCK_WEIGHTS // (tensor.shape[-1] * plan.head_dim))
            for rows in stored[tensor.source].rows(heads * plan.head_dim):
                ordered = _interleave(rows, plan.head_dim) if tensor.rotary else rows
                written += file.write(gguf.quantize(ordered, tensor.type(quant)).tobytes())
                yield written
        file.write(bytes(-file.tell() % gguf.GGUF_DEFAULT_ALIGNMENT))


def _interleave(rows: Rows, head_dim: int) -> Rows:
    """Transformers rotates row i of a head with row i + half; llama.cpp rotates neighbours."""
    return rows.reshape(-1, 2, head_dim // 2, rows.shape[-1]).swapaxes(1, 2).reshape(rows.shape)


def _write_header(output: Path, plan: Plan, vocabulary: Vocabulary, quant: str) -> None:
    with closing(gguf.GGUFWriter(output, plan.model_type)) as writer:
        writer.add_name(output.stem)
        writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quant}"])
        writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
        _add_dimensions(writer, plan)
        vocabulary.add_to(writer)
        extras = (
            {"rope_freqs.weight": _rope_divisors(plan)} if plan.rope.rope_type == "llama3" else {}
        )
        for name, values in extras.items():
            writer.add_tensor_info(name, values.shape, values.dtype, values.nbytes)
        for tensor in plan.tensors():
            writer.add_tensor_info(
                tensor.name,
                tensor.shape,
                np.dtype(np.float32),
                tensor.size(quant),
                raw_dtype=tensor.type(quant),
            )
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for values in extras.values():
            writer.write_tensor_data(values)


def _add_dimensions(writer: gguf.GGUFWriter, plan: Plan) -> None:
    writer.add_vocab_size(plan.vocab_size)
    writer.add_context_length(plan.max_position_embeddings)
    writer.add_embedding_length(plan.hidden_size)
    writer.add_feed_forward_length(plan.intermediate_size)
    writer.add_block_count(plan.num_hidden_layers)
    writer.add_head_count(plan.num_attention_heads)
    writer.add_head_count_kv(plan.num_key_value_heads)
    writer.add_key_length(plan.head_dim)
    writer.add_value_length(plan.head_dim)
    writer.add_layer_norm_rms_eps(plan.rms_norm_eps)
    writer.add_rope_dimension_count(plan.head_dim)
    writer.add_rope_freq_base(plan.rope.rope_theta)
    if plan.rope.rope_type == "linear":
        writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
        writer.add_rope_scaling_factor(plan.rope.factor)


def _rope_divisors(plan: Plan) -> Rows:
    """Llama 3 slows its slow rotations by `factor`, keeps the fast ones and blends between."""
    rope = plan.rope
    frequencies = rope.rope_theta ** -(np.arange(0, plan.head_dim, 2) / plan.head_dim)
    turns = rope.original_max_position_embeddings * frequencies / (2 * np.pi)
    speeds = np.interp(turns, [rope.low_freq_factor, rope.high_freq_factor], [1 / rope.factor, 1])
    return np.asarray(1 / speeds, dtype=np.float32)
