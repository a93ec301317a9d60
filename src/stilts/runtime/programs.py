"""Finds llama.cpp's programs, and asks them what they can do."""

import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from stilts.core.errors import ModelError
from stilts.runtime.settings import RuntimeSettings

_ANSWER_SECONDS = 60
_PR_SET_PDEATHSIG = 1
# An option's line starts with its spellings. Those further along are only mentioned.
_SPELLINGS = re.compile(r"^(?:--?[a-z][\w-]*,? *)+", re.MULTILINE)


def dying_with_parent() -> Callable[[], object] | None:
    """A `preexec_fn` by which a child ends with the thread that starts it, on Linux."""
    if sys.platform == "linux":
        import ctypes

        # Looked up before the fork, after which another thread's lock may never be released.
        return partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, signal.SIGKILL)
    return None


def on_path(name: str) -> Path | None:
    """Never a program of the current folder, where Windows looks first."""
    found = shutil.which(name)
    return Path(found) if found and Path(found).is_absolute() else None


def own_program(settings: RuntimeSettings) -> Path | None:
    """The user's program that the settings call for, or None for the embedded server."""
    if settings.backend == "embedded" or (settings.backend == "auto" and not settings.binary):
        return None
    # Since late 2025, llama-cli is a chat screen, and its plain form is llama-completion.
    is_cli = settings.backend == "llama-cli"
    names = ("llama-completion", "llama-cli") if is_cli else ("llama-server",)
    places = _places(settings.binary, names) if settings.binary else names
    if program := next(filter(None, map(on_path, places)), None):
        return program
    raise ModelError(
        f"Found no {names[0]} to run {f'at {settings.binary}' if settings.binary else 'on PATH'}. "
        'Set runtime.binary, run `stilts runtime build`, or set runtime.backend to "embedded".'
    )


def environment() -> dict[str, str]:
    """Without the variables that llama.cpp reads as options, which could open a server up."""
    options = ("LLAMA_ARG_", "LLAMA_API_KEY", "LLAMA_LOG_")
    return {name: value for name, value in os.environ.items() if not name.startswith(options)}


def answer(program: Path, *arguments: str) -> str:
    """What a program prints when asked something that takes it no time."""
    try:
        done = subprocess.run(
            [program, *arguments],
            cwd=program.anchor,
            env=environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_ANSWER_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise ModelError(f"{program} does not answer. Check runtime.binary.") from None
    except OSError as error:
        raise ModelError(f"Cannot run {program}: {error.strerror}. Check runtime.binary.") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().splitlines()
        reason = said[-1][:200] if said else f"exit status {done.returncode}"
        raise ModelError(f"{program} fails: {reason}. Check runtime.binary.")
    return done.stdout.decode(errors="replace")


def options_of(program: Path) -> frozenset[str]:
    """The options that this build takes. They change from month to month."""
    options = options_in(answer(program, "--help"))
    if "--ctx-size" not in options:
        raise ModelError(f"{program} is not a llama.cpp program. Check runtime.binary.")
    return options


def options_in(usage: str) -> frozenset[str]:
    return frozenset(" ".join(_SPELLINGS.findall(usage)).replace(",", " ").split())


def _places(binary: str, names: Sequence[str]) -> list[str]:
    """`binary` may be their folder, the program itself, or the server that lies beside them."""
    written = os.path.expanduser(binary)  # noqa: PTH111 - never raises
    if Path(written).name != written:
        named: Path | None = Path(written).absolute()
    else:  # A bare name must not come to mean a file of the workspace.
        named = on_path(written)
    if not named:
        return []
    beside = [] if "llama-server" in names else [named.parent / name for name in names]
    places = (*(named / name for name in names), *beside, named)
    return [f"{place}{suffix}" for place in places for suffix in ("", ".exe")]
