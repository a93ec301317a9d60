"""Where models are looked for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from stilts.core.adapter import Adapter
from stilts.core.hosts import is_this_machine
from stilts.models.routing.settings import RoutingSettings
from stilts.runtime.library import Library
from stilts.runtime.ollama.settings import OllamaSettings
from stilts.runtime.settings import RuntimeSettings

PATIENCE_SECONDS = 5
"""How long a server may take over a question about its models."""


@dataclass(frozen=True)
class Sources:
    home: Path
    context_window: int
    runtime: RuntimeSettings
    ollama: OllamaSettings
    routing: RoutingSettings
    url: str = ""
    """A server that the user named."""
    adapters: Callable[[], Mapping[str, Adapter]] = dict
    """Those of plug-ins, by name. They are loaded only for a prefix that Stilts does not know."""

    @property
    def library(self) -> Library:
        return Library(self.home, self.runtime)

    @property
    def workers_elsewhere(self) -> str:
        """The other machines over which the embedded server spreads a model."""
        return ", ".join(filter(None, (elsewhere(f"//{worker}") for worker in self.runtime.rpc)))

    def url_for(self, kind: str, named: str) -> str:
        """Only a llama-server has a usual address."""
        return named or (self.routing.llama_url if kind == "llama" else "")


def elsewhere(url: str) -> str:
    """The host and port of a server, or nothing if it is on this machine."""
    address = urlsplit(url)
    return "" if is_this_machine(address.hostname or "") else address.netloc
