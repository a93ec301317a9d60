"""Settings of the managed llama.cpp server and of model downloads."""

import os
import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field
from pydantic_core import PydanticCustomError

from stilts.core.settings import NEEDS_TRUST, Settings

CacheType = Literal["f32", "f16", "bf16", "q8_0", "q5_1", "q5_0", "q4_1", "q4_0", "iq4_nl"]
Profile = Literal["", "cpu", "24gb-conservative", "24gb-balanced-moe", "48gb-long-context"]
_Layers = Annotated[int, Field(ge=0, le=1024)]
_Share = Annotated[float, Field(ge=0, le=1e9)]


def _host_and_port(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]*:[0-9]{1,5}", text):
        raise PydanticCustomError("address", "Write each as HOST:PORT")
    return text


_HostAndPort = Annotated[str, AfterValidator(_host_and_port)]


class Tuning(Settings):
    """What a server is started with. `tuning.py` says how each reaches llama.cpp."""

    threads: int = Field(
        default=0, ge=0, le=512, description="CPU threads; 0 fits the cores available."
    )
    slots: int = Field(
        default=2, ge=1, le=64, description="Requests served at once. They share the window."
    )
    batch_size: int = Field(
        default=0,
        ge=0,
        le=8192,
        description="Prompt tokens per step; 0 is 128 on a CPU, 512 on a GPU.",
    )
    ubatch_size: int = Field(
        default=0, ge=0, le=8192, description="Tokens computed at once; 0 is batch_size."
    )
    gpu_layers: Literal["auto", "all"] | _Layers = Field(
        default="auto", description="Layers on the GPU: auto, all or a number."
    )
    cpu_experts: _Layers = Field(
        default=0, description="Keep the experts of this many layers in system memory."
    )
    split_mode: Literal["layer", "row", "tensor", "none"] = Field(
        default="layer", description="How several GPUs share a model: layer, row, tensor or none."
    )
    tensor_split: tuple[_Share, ...] = Field(
        default=(), max_length=16, description="Each GPU's share, such as [3, 1]."
    )
    main_gpu: int = Field(
        default=0, ge=0, le=15, description="The GPU to use when split_mode is none."
    )
    fit: bool = Field(
        default=True, description="Let llama.cpp place on the GPU only as much as fits."
    )
    fit_margin_mib: int = Field(
        default=1024, ge=0, le=2**20, description="Memory to leave free on each GPU."
    )
    flash_attention: Literal["auto", "on", "off"] = Field(
        default="auto", description="Flash attention: auto, on or off."
    )
    cache_type_k: CacheType = Field(
        default="f16", description="Precision of cached keys; q8_0 takes about half of f16."
    )
    cache_type_v: CacheType = Field(
        default="f16", description="Precision of cached values. Quantising needs flash attention."
    )
    swa_full: bool = Field(
        default=False, description="Cache the whole window in sliding-window layers too."
    )
    mmap: bool = Field(default=True, description="Map the model's file instead of reading it.")
    mlock: bool = Field(default=False, description="Keep the weights from being swapped out.")
    cache_ram_mib: int = Field(
        default=1024,
        ge=0,
        le=2**20,
        description="Memory for prompts that were displaced from their slot.",
    )
    cache_reuse: int = Field(
        default=0,
        ge=0,
        le=2**20,
        description="Reuse cached runs of this many tokens that have moved; 0 reuses none.",
    )
    speculation: bool = Field(
        default=False, description="Draft tokens from repeats of the prompt (n-gram speculation)."
    )
    rpc: Annotated[tuple[_HostAndPort, ...], NEEDS_TRUST] = Field(
        default=(), description="llama.cpp RPC workers that share the model, each as HOST:PORT."
    )


class RuntimeSettings(Tuning):
    backend: Annotated[Literal["auto", "embedded", "llama-server", "llama-cli"], NEEDS_TRUST] = (
        Field(
            default="auto",
            description="What runs GGUF models: auto, embedded, llama-server or llama-cli.",
        )
    )
    binary: Annotated[str, NEEDS_TRUST] = Field(
        default="", description="Your own llama-server, or the folder of llama.cpp's programs."
    )
    profile: Profile = Field(
        default="",
        description="Preset: cpu, 24gb-conservative, 24gb-balanced-moe or 48gb-long-context.",
    )
    memory_guard: Annotated[bool, NEEDS_TRUST] = Field(
        default=True, description="Refuse to load a model that does not fit in free memory."
    )
    idle_seconds: float = Field(
        default=600,
        gt=0,
        description="The managed server exits after this long without a request.",
    )
    slot_disk_mib: int = Field(
        default=4096,
        ge=0,
        le=2**24,
        description="Disk for saved prompt caches; 0 saves none.",
    )
    hub_url: Annotated[str, NEEDS_TRUST] = Field(
        default_factory=lambda: os.environ.get("HF_ENDPOINT") or "https://huggingface.co",
        description="Where models are downloaded from; HF_ENDPOINT, if that is set.",
    )
