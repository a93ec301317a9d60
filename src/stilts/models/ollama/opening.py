"""Opens an Ollama model, unless that would send the conversation somewhere unexpected."""

from dataclasses import replace

from stilts.core.errors import ModelError
from stilts.models.ollama.client import OllamaClient
from stilts.models.ollama.entries import Shown, is_cloud_host
from stilts.models.ollama.model import OllamaModel
from stilts.models.ollama.requests import Loading, Requests
from stilts.models.reference import is_cloud_name
from stilts.models.settings import Sampling
from stilts.runtime.machine import this_machine

_FIRST_WITH_ODDS = (0, 12, 11)
_BUILT_FROM_SOURCE = (0, 0, 0)


class ConsentNeededError(ModelError):
    def __init__(self, model: str) -> None:
        super().__init__(
            f"{model} runs at ollama.com, and this conversation may not be sent there. "
            "Allow the cloud model, or choose a local one."
        )


async def open_ollama(
    client: OllamaClient, name: str, loading: Loading, sampling: Sampling, *, cloud: bool
) -> OllamaModel:
    """`cloud`: the user has agreed to send this conversation to this model at ollama.com."""
    if (is_cloud_name(name) or is_cloud_host(client.url)) and not cloud:
        raise ConsentNeededError(f"ollama:{name}")
    shown = await client.show(name)
    _admit(shown, cloud=cloud)
    version = () if shown.remote_host else await client.version()
    threads = (loading.threads or _granted_cores()) if client.is_on_this_machine else 0
    return OllamaModel(
        client.connection,
        Requests(shown, replace(loading, threads=threads), sampling),
        raw_mode=version >= _FIRST_WITH_ODDS or version == _BUILT_FROM_SOURCE,
    )


def _granted_cores() -> int:
    """0 unless a limit binds. Ollama counts the machine's cores, and too many threads crawl."""
    import psutil

    cores = this_machine().cores
    return cores if cores < (psutil.cpu_count(logical=False) or 0) else 0


def _admit(shown: Shown, *, cloud: bool) -> None:
    name = f"ollama:{shown.name}"
    if shown.remote_host and not is_cloud_host(shown.remote_host):
        raise ModelError(
            f"Ollama relays {name} to {shown.remote_host}, so Stilts will not use it. "
            "To use that server, name it with --url."
        )
    if shown.remote_host and not cloud:
        raise ConsentNeededError(name)
    if shown.remote_host and not shown.context_window:
        raise ModelError(
            f"Ollama does not give the context window of {name}. Update Ollama and pull it again."
        )
    if shown.capabilities and "completion" not in shown.capabilities:
        raise ModelError(f"{name} cannot chat. `stilts models list` shows the models that can.")
