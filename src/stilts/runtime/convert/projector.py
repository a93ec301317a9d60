"""Writes the vision encoder of an Idefics3 checkpoint, such as SmolVLM, as an `mmproj` file."""

import json
import re
from contextlib import closing
from pathlib import Path

import gguf
import numpy as np

from stilts.runtime.convert.checkpoint import parsing, read_tensors
from stilts.runtime.errors import UnconvertibleError

_SEEING = re.compile(r"model\.(vision_model|connector)\.")
# Each tile takes seconds on a processor. Two a side are enough to read a page's print.
_MOST_TILES = 2


def write_projector(output: Path, shards: list[Path]) -> None:
    """The checkpoint's configuration lies beside its shards."""
    stored = {name: tensor for shard in shards for name, tensor in read_tensors(shard).items()}
    with (
        parsing("vision encoder"),
        closing(gguf.GGUFWriter(output, "clip", use_temp_file=True)) as writer,
    ):
        blocks = _add_dimensions(writer, shards[0].parent)
        names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.MMPROJ, blocks)
        for source in filter(_SEEING.match, stored):
            if not (name := names.get_name(source, try_suffixes=(".weight", ".bias"))):
                raise UnconvertibleError(f"its {source} is not supported")
            values = np.concatenate(list(stored[source].rows(4096))).reshape(stored[source].shape)
            is_matrix = values.ndim == 2 and "embd" not in name
            writer.add_tensor(name, values.astype(np.float16) if is_matrix else values)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()


def _add_dimensions(writer: gguf.GGUFWriter, folder: Path) -> int:
    """Gives the number of blocks. A checkpoint leaves out what is the default for its family."""
    config = json.loads((folder / "config.json").read_bytes())
    images = json.loads((folder / "preprocessor_config.json").read_bytes())
    vision, tile = config["vision_config"], config["vision_config"].get("image_size", 224)
    writer.add_type(gguf.GGUFType.MMPROJ)
    writer.add_clip_projector_type(gguf.VisionProjectorType.IDEFICS3)
    writer.add_clip_has_vision_encoder(True)
    writer.add_vision_use_gelu(True)
    writer.add_vision_projection_dim(config["text_config"]["hidden_size"])
    writer.add_vision_projector_scale_factor(config.get("scale_factor", 2))
    writer.add_vision_image_size(tile)
    writer.add_vision_preproc_image_size(min(images["size"]["longest_edge"], _MOST_TILES * tile))
    writer.add_vision_image_mean(images["image_mean"])
    writer.add_vision_image_std(images["image_std"])
    writer.add_vision_patch_size(vision.get("patch_size", 32))
    writer.add_vision_embedding_length(vision.get("hidden_size", 1152))
    writer.add_vision_feed_forward_length(vision.get("intermediate_size", 3072))
    writer.add_vision_head_count(vision.get("num_attention_heads", 16))
    writer.add_vision_attention_layernorm_eps(vision.get("layer_norm_eps", 1e-6))
    writer.add_vision_block_count(blocks := int(vision.get("num_hidden_layers", 12)))
    return blocks
