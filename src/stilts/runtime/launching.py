"""From the settings to what a server is started with."""

import os
from collections.abc import Mapping
from pathlib import Path

from stilts.core.errors import UsageError
from stilts.runtime.desk import Desk, Launch
from stilts.runtime.gpus import usable_gpus
from stilts.runtime.programs import options_of, own_program
from stilts.runtime.settings import RuntimeSettings, Tuning
from stilts.runtime.tuning import CHECKPOINTS, as_options, as_parameters

# What the embedded server is given too. An older build does without those that it lacks.
_IF_OFFERED = (
    ("--kv-unified",),
    ("--no-cache-idle-slots",),
    ("--ctx-checkpoints", str(CHECKPOINTS)),
    ("--jinja",),
    ("--slots",),
    ("--no-webui",),
    ("--log-prefix",),
    ("--log-timestamps",),
)
_WITHOUT_A_GPU: dict[str, tuple[object, ...]] = {
    "gpu_layers": ("auto", 0),
    "split_mode": ("layer", "none"),
    "tensor_split": ([],),
    "main_gpu": (0,),
}


def launch_for(
    path: Path, window: int, settings: RuntimeSettings, projector: Path | None = None
) -> Launch:
    if settings.backend == "llama-cli":
        raise UsageError('The llama-cli back end has no server. Set runtime.backend to "auto".')
    program = own_program(settings)
    return Launch(
        path=str(path),
        modified=path.stat().st_mtime_ns,
        context_window=window,
        idle_seconds=settings.idle_seconds,
        tuning=dumped(settings),
        program=str(program or ""),
        built=program.stat().st_mtime_ns if program else 0,
        projector=str(projector.absolute()) if projector else "",
    )


def dumped(tuning: Tuning) -> dict[str, object]:
    return tuning.model_dump(mode="json", include=set(Tuning.model_fields))


def require_gpu(tuning: Mapping[str, object], program: Path | None) -> None:
    """Without a GPU, llama.cpp would ignore these settings and merely be slow."""
    asking = [key for key, idle in _WITHOUT_A_GPU.items() if tuning[key] not in idle]
    if asking and not tuning["rpc"] and not usable_gpus(program):
        raise UsageError(
            f"runtime.{asking[0]} needs a GPU, and {program or 'the embedded server'} sees none. "
            "Remove the setting, or get a build that does: stilts runtime build"
        )


def server_command(launch: Launch, desk: Desk) -> list[str]:
    """All but the address and the key, or nothing for the embedded server.

    It raises for a setting that the back end cannot honour.
    """
    if not launch.program:
        as_parameters(launch.tuning, gpu=False)
        require_gpu(launch.tuning, None)
        return []
    program = Path(launch.program)
    offered = options_of(program)
    if "--api-key-file" not in offered:
        raise UsageError(f"{program} is not llama-server. Check runtime.binary.")
    require_gpu(launch.tuning, program)
    # Only the size of a batch depends on it, and asking wakes every GPU.
    gpu = not launch.tuning["batch_size"] and bool(usable_gpus(program))
    return [
        launch.program,
        *("--model", launch.path, "--ctx-size", str(launch.context_window)),
        *(("--mmproj", launch.projector) if launch.projector else ()),
        *as_options(launch.tuning, offered, gpu=gpu),
        *(word for words in _IF_OFFERED if words[0] in offered for word in words),
        *("--slot-save-path", f"{desk.slots}{os.sep}"),
    ]
