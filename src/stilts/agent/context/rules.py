"""A project's AGENTS.md."""

from stilts.core.errors import ToolError
from stilts.workspace.paths import Workspace
from stilts.workspace.text import read_text

FILE = "AGENTS.md"


def project_rules(workspace: Workspace, chars: int) -> str:
    return opening_of(whole_rules(workspace), chars)


def whole_rules(workspace: Workspace) -> str:
    """Nothing if there is no such file, or it cannot be read as text."""
    try:
        return read_text(workspace.resolve(FILE), workspace.settings).text.strip()
    except (ToolError, OSError):
        return ""


def opening_of(text: str, chars: int) -> str:
    """To a whole line."""
    if len(text) <= chars:
        return text
    kept = text[:chars].rpartition("\n")[0] or text[:chars]
    rest = kept.count("\n") + 2
    return f"{kept}\n[The rest is in {FILE}, from line {rest}.]"
