"""What is known of the managed server while it runs."""

from dataclasses import dataclass
from pathlib import Path

from stilts.runtime.machine import size_text

NOT_RUNNING = "The model server is not running."


@dataclass(frozen=True)
class ServerStatus:
    model: str
    path: Path
    program: str
    pid: int
    loading: bool
    context_window: int
    slots: int
    requests: int
    memory: int
    """The bytes that stopping it would free."""
    idle_seconds: float
    log: Path
    warnings: list[str]

    def __str__(self) -> str:
        facts = vars(self) | {"memory": size_text(self.memory)}
        warnings = [f"Warning: {warning}" for warning in facts.pop("warnings")]
        rows = (f"{key.replace('_', ' '):15} {value}" for key, value in facts.items())
        return "\n".join(("The model server is running.", *rows, *warnings))
