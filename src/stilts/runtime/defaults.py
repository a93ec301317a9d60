"""Which model a new user gets."""

from stilts.core.errors import ModelError
from stilts.core.events import Emit, Notice
from stilts.runtime.errors import HubRefusedError, HubUnreachableError
from stilts.runtime.library import InstalledModel, Library
from stilts.runtime.machine import GIB, Machine, this_machine

_FIRST_QUANT = "Q4_K_M"
FALLBACK_REPO = "HuggingFaceTB/SmolLM2-1.7B-Instruct"

# Size, memory and cores. A machine reports a little less memory than it was sold with.
_NEEDS = (("9B", 15 * GIB, 12), ("4B", 7 * GIB, 4), ("2B", 3.5 * GIB, 2))


def first_repo(machine: Machine) -> str:
    return f"unsloth/Qwen3.5-{_suitable_size(machine)}-GGUF"


def suggestions(machine: Machine) -> list[str]:
    """References to a model that suits the machine: for the embedded server, and for Ollama."""
    tag = _suitable_size(machine).lower()
    return [f"hf:{first_repo(machine)}:{_FIRST_QUANT}", f"ollama:qwen3.5:{tag}"]


def _suitable_size(machine: Machine) -> str:
    """The largest Qwen3.5 that fits and is not too slow. Apple silicon runs it on the GPU."""
    fitting = (
        size
        for size, memory, cores in _NEEDS
        if machine.memory >= memory and (machine.apple_silicon or machine.cores >= cores)
    )
    return next(fitting, "0.8B")


async def pull_first_model(library: Library, emit: Emit) -> tuple[InstalledModel, bool]:
    """The model to use, and whether it is the first choice rather than a stand-in."""
    repo = first_repo(this_machine())
    if not library.matching(repo, _FIRST_QUANT):
        emit(Notice(content=f"No model is chosen yet. {repo} suits this machine."))
    try:
        try:
            return await library.pull(repo, _FIRST_QUANT, emit), True
        except HubRefusedError:
            emit(Notice(content=f"The hub refused {repo}. Using {FALLBACK_REPO} for now."))
            return await library.pull(FALLBACK_REPO, "", emit), False
    except (HubRefusedError, HubUnreachableError) as error:
        if not (installed := library.list()):
            raise ModelError(
                f"{error} No model is installed; --model FILE.gguf names one."
            ) from error
        # Of what the user once pulled, the largest that fits is likely the most able.
        room = this_machine().memory * 0.6
        model = min(installed, key=lambda m: (m.size > room, abs(room - m.size)))
        emit(Notice(content=f"No model can be downloaded. Using {model.name} for now."))
        return model, False
