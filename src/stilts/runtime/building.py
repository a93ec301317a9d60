"""Builds llama.cpp from a checkout, outside it, with CMake."""

import hashlib
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from stilts.core.errors import StiltsError, UsageError
from stilts.core.events import Emit, Notice, Progress
from stilts.runtime.builds import Build, Builds
from stilts.runtime.gpus import Gpu, installed_gpus
from stilts.runtime.locks import try_lock
from stilts.runtime.log import read_log
from stilts.runtime.machine import GIB, free_memory, this_machine
from stilts.runtime.programs import answer, on_path, options_of

CLONE = "git clone https://github.com/ggml-org/llama.cpp"

# Each kind's switch, a program of its toolkit, and that toolkit's name.
_ACCELERATORS = {
    "cuda": ("GGML_CUDA", "nvcc", "the CUDA Toolkit"),
    "hip": ("GGML_HIP", "hipconfig", "ROCm"),
    "vulkan": ("GGML_VULKAN", "glslc", "the Vulkan SDK"),
    "metal": ("GGML_METAL", "xcrun", "Xcode's command line tools"),
}
# Static, so that a rebuild that fails halfway leaves the last one working. Nothing is downloaded.
_SWITCHED_OFF = (
    "BUILD_SHARED_LIBS",
    "LLAMA_BUILD_TESTS",
    "LLAMA_BUILD_EXAMPLES",
    "LLAMA_BUILD_UI",
    "LLAMA_USE_PREBUILT_UI",
    "LLAMA_OPENSSL",
    "LLAMA_CURL",
)
_PERCENT = re.compile(rb"\[ *(\d{1,6})(?:%|/(\d{1,6}))\]")
_ERROR = re.compile(r"^CMake Error.*\s+.*|^.*\berror\b.*:.*", re.MULTILINE)


def kind_for(gpus: Sequence[Gpu]) -> str:
    """The maker's own toolkit if it is installed, or else Vulkan, which suits every maker."""
    makers = {gpu.name.split()[0] for gpu in gpus}
    if "Apple" in makers:
        return "metal"
    if "NVIDIA" in makers and (_tool("nvcc") or not _tool("glslc")):
        return "cuda"
    if "AMD" in makers and _tool("hipconfig"):
        return "hip"
    return "vulkan" if makers else "cpu"


def build(kind: str, source: Path | None, home: Path, emit: Emit, *, rpc: bool = False) -> Build:
    """Makes the result the active build, but only once it has been seen to run."""
    builds = Builds(home)
    source = _checkout(source, builds)
    kind = kind_for(installed_gpus()) if kind == "auto" else kind
    if not (cmake := on_path("cmake")):
        raise UsageError("Building llama.cpp needs CMake and a C++ compiler. Install them.")
    switches = [*_switches(kind), f"-DGGML_RPC={'ON' if rpc else 'OFF'}"]
    # CMake ties a folder to one checkout.
    folder = builds.folder / f"{kind}-{hashlib.sha256(bytes(source)).hexdigest()[:8]}"
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(parents=True, exist_ok=True)
    if not (lock := try_lock(builds.folder / "build.lock")):
        raise StiltsError("Another command is building llama.cpp. Wait for it to finish.")
    try:
        log = folder / "build.log"
        log.write_bytes(b"")
        emit(Notice(content=f"Building llama.cpp for {kind}. The log is {log}."))
        _run([cmake, "-S", source, "-B", folder, *switches], log, emit)
        # A compiler may take a gigabyte or two.
        jobs = max(1, min(this_machine().cores, free_memory() // (2 * GIB)))
        how = ["--config", "Release", "--parallel", str(jobs), "--target", *_targets(source, rpc)]
        _run([cmake, "--build", folder, *how], log, emit)
        built = Build(str(source), str(_server_in(folder)))
        builds.activate(built)
        return built
    finally:
        lock.release()


def _checkout(source: Path | None, builds: Builds) -> Path:
    if source is None and (active := builds.active()):
        source = Path(active.source)
    advice = f"Name one with --source DIR. To get one: {CLONE}"
    if source is None:
        raise UsageError(f"There is no llama.cpp checkout to build. {advice}")
    if not all((source / part / "CMakeLists.txt").is_file() for part in ("", "tools/server")):
        raise UsageError(f"{source} is not a llama.cpp checkout. {advice}")
    return source.resolve()


def _tool(name: str) -> Path | None:
    """CUDA and ROCm install themselves off PATH."""
    usual = (f"{folder}/bin/{name}" for folder in ("/usr/local/cuda", "/opt/cuda", "/opt/rocm"))
    return next(filter(None, map(on_path, (name, *usual))), None)


def _switches(kind: str) -> list[str]:
    switches = ["-DCMAKE_BUILD_TYPE=Release", *(f"-D{name}=OFF" for name in _SWITCHED_OFF)]
    for name, (switch, _, _) in _ACCELERATORS.items():
        switches.append(f"-D{switch}={'ON' if name == kind else 'OFF'}")
    if kind == "cpu":
        return switches
    _, program, toolkit = _ACCELERATORS[kind]
    if not (tool := _tool(program)):
        raise UsageError(f"A {kind} build needs {program}. Install {toolkit}, or build for cpu.")
    if kind == "cuda" and "CUDACXX" not in os.environ:
        switches.append(f"-DCMAKE_CUDA_COMPILER={tool.as_posix()}")
    if kind == "hip" and "HIPCXX" not in os.environ and sys.platform == "linux":
        switches.append(f"-DCMAKE_HIP_COMPILER={answer(tool, '-l').strip()}/clang")
    return switches


def _targets(source: Path, rpc: bool) -> list[str]:
    """Both of the later programs have been renamed."""
    is_split = (source / "tools/completion").is_dir()
    targets = ["llama-server", "llama-completion" if is_split else "llama-cli"]
    if rpc:
        is_renamed = "ggml-rpc-server" in read_log(source / "tools/rpc/CMakeLists.txt")
        targets.append("ggml-rpc-server" if is_renamed else "rpc-server")
    return targets


def _run(command: Sequence[str | Path], log: Path, emit: Emit) -> None:
    with (
        log.open("ab", buffering=0) as record,
        subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        ) as child,
    ):
        for line in child.stdout or ():
            record.write(line)
            if step := _PERCENT.match(line):
                emit(Progress(content="Compiling", done=int(step[1]), total=int(step[2] or 100)))
    if child.returncode:
        found = _ERROR.search(read_log(log))
        reason = f": {' '.join(found[0].split())[:300].rstrip('.')}" if found else ""
        raise StiltsError(f"The build failed{reason}. The log is {log}.")


def _server_in(folder: Path) -> Path:
    for place in ("bin/llama-server", "bin/Release/llama-server.exe", "bin/llama-server.exe"):
        if (server := folder / place).is_file():
            options_of(server)
            return server
    raise StiltsError(f"The build left no llama-server in {folder}. Update the checkout.")
