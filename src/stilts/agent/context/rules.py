"""A project's AGENTS.md."""

from stilts.core.errors import ToolError
from stilts.workspace.paths import Workspace
from stilts.workspace.text import read_text

FILE = "AGENTS.md"


def project_rules(workspace: Workspace, chars: int) -> str:
    """Its opening, to a whole line. Nothing if there is none, or it cannot be read as text."""
    try:
        text = read_text(workspace.resolve(FILE), workspace.settings.max_file_bytes).text.strip()
    except (ToolError, OSError):
        return ""
    if len(text) <= chars:
        return text
    kept = text[:chars].rpartition("\n")[0] or text[:chars]
    rest = kept.count("\n") + 2
    return f"{kept}\n[The rest is in {FILE}, from line {rest}.]"
