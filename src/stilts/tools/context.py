"""What a tool is given to work with."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from stilts.core.events import Emit
from stilts.knowledge.documents.library import Library
from stilts.knowledge.index import Index
from stilts.knowledge.memory.store import Memories
from stilts.knowledge.web.web import Web
from stilts.safety.sandbox import Sandbox
from stilts.store.log import Attachment
from stilts.workspace.paths import Workspace


@dataclass(frozen=True)
class ToolContext:
    workspace: Workspace
    sandbox: Sandbox
    index: Index
    emit: Emit
    memory: Memories
    documents: Library
    state: Path
    """Where the session's log and the copies of its attachments are: as a rule, the home."""
    web: Web = field(default_factory=Web)
    max_chars: int = 8_000
    """The most text that one result may hold. A tool that has more says what it left out."""
    interrupt: Callable[[str], None] = lambda text: None
    """Tells the model something at its next step, in this run or the next."""
    attachments: Callable[[], Mapping[str, Attachment]] = dict
    """By name. The reading tools reach them even outside the workspace."""
