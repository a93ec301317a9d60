"""How each tuning setting reaches llama.cpp: as an option, or as an embedded parameter.

The server's own process reads this table, so it imports nothing that is slow to load.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from stilts.core.errors import UsageError
from stilts.runtime.machine import MIB, this_machine

CHECKPOINTS = 8
"""On a hybrid model the server checkpoints before the latest user message, and twice near the
prompt's end. Each checkpoint is a copy of the whole recurrent state."""

_MOST_DEVICES = 128


def _commas(items: Sequence[object]) -> str:
    return ",".join(map(str, items))


def _member(prefix: str, **renamed: str) -> Callable[[str], str]:
    return lambda value: prefix + renamed.get(value, value).upper().replace("+", "_")


def _experts_on_cpu(layers: int) -> str:
    numbers = "|".join(map(str, range(layers)))
    return rf"blk\.({numbers})\.ffn_(up|down|gate|gate_up)_(ch|)exps=CPU"


@dataclass(frozen=True)
class Knob:
    setting: str
    option: str
    parameter: str
    """Empty if the embedded server has none."""
    usual: object = None
    """What llama.cpp does when it is not told. That value is never passed on."""
    spell: Callable[[Any], str | None] = str
    """The option's argument, or None if it takes none."""
    convert: Callable[[Any], object] = lambda value: value
    """The parameter's value. A member of an enumeration is given by its name."""
    formerly: Mapping[object, Sequence[str]] = field(default_factory=dict)
    """For each value, the options of builds from before `option`."""
    server_only: bool = False


KNOBS = (
    Knob("threads", "--threads", "cpuparams.n_threads"),
    Knob("threads", "--threads-batch", "cpuparams_batch.n_threads"),
    Knob("slots", "--parallel", "n_parallel", server_only=True),
    Knob("batch_size", "--batch-size", "n_batch"),
    Knob("ubatch_size", "--ubatch-size", "n_ubatch"),
    Knob(
        "gpu_layers",
        "--gpu-layers",
        "n_gpu_layers",
        "auto",
        spell=lambda layers: "999" if layers == "all" else str(layers),
        convert=lambda layers: 999 if layers == "all" else layers,
    ),
    Knob("cpu_experts", "--n-cpu-moe", "tensor_buft_overrides", 0, convert=_experts_on_cpu),
    Knob("split_mode", "--split-mode", "split_mode", "layer", convert=_member("LLAMA_SPLIT_MODE_")),
    Knob(
        "tensor_split",
        "--tensor-split",
        "tensor_split",
        [],
        spell=_commas,
        convert=lambda shares: shares + [0.0] * (_MOST_DEVICES - len(shares)),
    ),
    Knob("main_gpu", "--main-gpu", "main_gpu", 0),
    Knob("fit", "--fit", "fit_params", True, spell=lambda _: "off"),
    Knob(
        "fit_margin_mib",
        "--fit-target",
        "fit_params_target",
        1024,
        convert=lambda margin: [margin * MIB] * _MOST_DEVICES,
    ),
    Knob(
        "flash_attention",
        "--flash-attn",
        "flash_attn_type",
        "auto",
        convert=_member("LLAMA_FLASH_ATTN_TYPE_", on="enabled", off="disabled"),
    ),
    Knob("cache_type_k", "--cache-type-k", "cache_type_k", "f16", convert=_member("GGML_TYPE_")),
    Knob("cache_type_v", "--cache-type-v", "cache_type_v", "f16", convert=_member("GGML_TYPE_")),
    Knob("swa_full", "--swa-full", "swa_full", False, spell=lambda _: None),
    Knob(
        "load_mode",
        "--load-mode",
        "load_mode",
        "auto",
        convert=_member("LLAMA_LOAD_MODE_"),
        formerly={
            "none": ["--no-mmap"],
            "mlock": ["--no-mmap", "--mlock"],
            "mmap+mlock": ["--mlock"],
        },
    ),
    Knob("cache_ram_mib", "--cache-ram", "cache_ram_mib", server_only=True),
    Knob("cache_reuse", "--cache-reuse", "n_cache_reuse", 0, server_only=True),
    Knob(
        "speculation",
        "--spec-type",
        "speculative.types",
        False,
        spell=lambda _: "ngram-simple",
        convert=lambda _: ["COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE"],
        server_only=True,
    ),
    Knob(
        "speculation",
        "--spec-ngram-simple-size-n",
        "speculative.ngram_simple.size_n",
        False,
        spell=lambda _: "3",
        convert=lambda _: 3,
        server_only=True,
    ),
    Knob(
        "speculation",
        "--spec-ngram-simple-size-m",
        "speculative.ngram_simple.size_m",
        False,
        spell=lambda _: "16",
        convert=lambda _: 16,
        server_only=True,
    ),
    Knob("rpc", "--rpc", "", [], spell=_commas),
)


def batch_sizes(batch: int, ubatch: int, *, gpu: bool) -> tuple[int, int]:
    """Small by default: only between batches does a server report progress or see a hang-up."""
    batch = batch or ubatch or (512 if gpu else 128)
    return batch, min(ubatch or batch, batch)


def as_options(
    tuning: Mapping[str, Any], offered: Collection[str], *, gpu: bool, server: bool = True
) -> list[str]:
    """For a program that takes the `offered` options. `tuning` is a `Tuning` dumped as JSON."""
    words: list[str] = []
    for knob, value in _turned(tuning, gpu):
        if knob.server_only and not server:
            continue
        if knob.option in offered:
            words += filter(None, (knob.option, knob.spell(value)))
        elif value in tuple(knob.formerly):
            words += knob.formerly[value]
        else:
            raise UsageError(
                f"This build of llama.cpp has no {knob.option}, which runtime.{knob.setting} needs."
                f" Get one that has: stilts runtime build{' --rpc' * (knob.setting == 'rpc')}"
            )
    return words


def as_parameters(tuning: Mapping[str, Any], *, gpu: bool) -> dict[str, object]:
    """For the embedded server, by their dotted names."""
    parameters = {}
    for knob, value in _turned(tuning, gpu):
        if not knob.parameter:
            raise UsageError(
                f"The embedded server cannot honour runtime.{knob.setting}. Set runtime.binary to "
                f"a llama-server that has {knob.option}, or remove the setting."
            )
        parameters[knob.parameter] = knob.convert(value)
    return parameters


def _turned(tuning: Mapping[str, Any], gpu: bool) -> Iterator[tuple[Knob, Any]]:
    if tuning["flash_attention"] == "off" and "q" in tuning["cache_type_v"]:
        raise UsageError(
            f"runtime.cache_type_v = {tuning['cache_type_v']} needs flash attention. "
            'Set it to "f16", or runtime.flash_attention to "auto".'
        )
    gpu = (gpu or bool(tuning["rpc"])) and tuning["gpu_layers"] != 0
    batch, ubatch = batch_sizes(tuning["batch_size"], tuning["ubatch_size"], gpu=gpu)
    unlocked, locked = ("auto", "mmap+mlock") if tuning["mmap"] else ("none", "mlock")
    values = {
        **tuning,
        "threads": tuning["threads"] or this_machine().cores,
        "batch_size": batch,
        "ubatch_size": ubatch,
        "load_mode": locked if tuning["mlock"] else unlocked,
    }
    return ((knob, values[knob.setting]) for knob in KNOBS if values[knob.setting] != knob.usual)
