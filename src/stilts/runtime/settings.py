"""Settings of the embedded server and of model downloads."""

import os
from typing import Annotated

from pydantic import Field

from stilts.core.settings import NEEDS_TRUST, Settings


class RuntimeSettings(Settings):
    threads: int = Field(
        default=0, ge=0, le=512, description="CPU threads; 0 fits the cores available."
    )
    idle_seconds: float = Field(
        default=600,
        gt=0,
        description="The embedded server exits after this long without a request.",
    )
    cache_ram_mib: int = Field(
        default=1024,
        ge=0,
        le=2**20,
        description="Memory for prompts that were displaced from their slot.",
    )
    slot_disk_mib: int = Field(
        default=4096,
        ge=0,
        le=2**24,
        description="Disk for saved prompt caches; 0 saves none.",
    )
    speculation: bool = Field(
        default=False, description="Draft tokens from repeats of the prompt (n-gram speculation)."
    )
    batch_size: int = Field(
        default=0,
        ge=0,
        le=8192,
        description="Prompt tokens per step; 0 is 128 on a CPU, 512 on a GPU.",
    )
    hub_url: Annotated[str, NEEDS_TRUST] = Field(
        default_factory=lambda: os.environ.get("HF_ENDPOINT") or "https://huggingface.co",
        description="Where models are downloaded from; HF_ENDPOINT, if that is set.",
    )
