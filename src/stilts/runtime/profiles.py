"""Presets of settings, by their keys in `config.toml`. A key that is set anywhere else wins."""

from stilts.runtime.settings import Profile

# With gpu_layers left at auto, llama.cpp keeps the margin free, and moves experts off first.
_GPU = {
    "runtime.flash_attention": "on",
    "runtime.cache_type_k": "q8_0",
    "runtime.cache_type_v": "q8_0",
    "runtime.slots": 2,
}

PROFILES: dict[Profile, dict[str, object]] = {
    "cpu": {"context_window": 8192, "runtime.gpu_layers": 0, "runtime.batch_size": 128},
    "24gb-conservative": {**_GPU, "context_window": 32_768, "runtime.fit_margin_mib": 3072},
    "24gb-balanced-moe": {
        **_GPU,
        "context_window": 65_536,
        # Experts in system memory cross the bus once a batch, so prompts want large ones.
        "runtime.batch_size": 2048,
        "runtime.fit_margin_mib": 1536,
        "runtime.cache_ram_mib": 4096,
    },
    "48gb-long-context": {
        **_GPU,
        "context_window": 131_072,
        "runtime.batch_size": 2048,
        "runtime.ubatch_size": 1024,
        "runtime.fit_margin_mib": 2048,
        "runtime.cache_ram_mib": 8192,
    },
}
