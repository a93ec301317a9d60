"""What a tool is given to work with."""

from collections.abc import Callable
from dataclasses import dataclass

from stilts.core.events import Emit
from stilts.knowledge.index import Index
from stilts.knowledge.memory.store import Memories
from stilts.safety.sandbox import Sandbox
from stilts.workspace.paths import Workspace


@dataclass(frozen=True)
class ToolContext:
    workspace: Workspace
    sandbox: Sandbox
    index: Index
    emit: Emit
    memory: Memories
    max_chars: int = 8_000
    """The most text that one result may hold. A tool that has more says what it left out."""
    interrupt: Callable[[str], None] = lambda text: None
    """Tells the model something at its next step, in this run or the next."""
