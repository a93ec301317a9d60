"""A GGUF model with the settings that it would be served under."""

from dataclasses import dataclass
from pathlib import Path

from stilts.runtime.embedded import EmbeddedServer
from stilts.runtime.settings import RuntimeSettings


@dataclass(frozen=True)
class Subject:
    name: str
    path: Path
    context_window: int
    settings: RuntimeSettings
    home: Path

    @property
    def server(self) -> EmbeddedServer:
        return EmbeddedServer(self.home, self.settings)
