"""Judging what one command asks for beyond the sandbox: the network, or one named path."""

import os
from dataclasses import dataclass
from pathlib import Path

from stilts.core.errors import ToolError
from stilts.safety.sandbox import Sandbox
from stilts.safety.view import Access, Grant, Reach, holds_home, real

_LEADS_TO_OTHER_PROCESSES = (Path("/proc"), Path("/dev"))


@dataclass(frozen=True)
class Request:
    reach: Reach
    concern: str
    """What whoever approves it is told."""
    is_sensitive: bool = False
    """It is among the home's dot files, where keys and login scripts live."""


NETWORK = Request(Reach(network=True), "It uses the network, and could send the project's files.")


def request_path(sandbox: Sandbox, name: str, *, write: bool) -> Request:
    """The approval names where the path really leads, and the grant is for that place."""
    if not name.isprintable():
        raise ToolError(f"{name[:80]!r} is not a valid path: it holds a control character.")
    alias = Path(os.path.normpath(sandbox.root / os.path.expanduser(name)))  # noqa: PTH111
    path = real(alias)
    if problem := _problem(sandbox, path, write):
        raise ToolError(f"{name[:200]} {problem}")
    place = "in the repository" if path.is_relative_to(sandbox.root) else "outside the project"
    shown = str(path) if str(path).isprintable() else ascii(str(path))
    if write:
        concern = f"It can change {shown}, {place}, and undo will not cover that."
    else:
        concern = f"It can read {shown}, {place}."
    home = real(Path.home())
    is_sensitive = any(
        part.parent in (home, Path.home()) and part.name.startswith(".")
        for whole in (path, alias)
        for part in (whole, *whole.parents)
    )
    grant = Grant(path, alias, Access.WRITE if write else Access.READ)
    return Request(Reach(grant=grant), concern, is_sensitive)


def _problem(sandbox: Sandbox, path: Path, write: bool) -> str:
    private = [real(folder) for folder in sandbox.private]
    if holds_home(path):
        return "holds the whole home folder. Name the one file or folder that is needed."
    if any(path.is_relative_to(folder) for folder in (*private, *_LEADS_TO_OTHER_PROCESSES)):
        return "is never opened to a command."
    if any(folder.is_relative_to(path) for folder in private):
        return "holds files of Stilts itself. Name the one file or folder that is needed."
    is_held_back = write and path.is_relative_to(sandbox.root / ".git")
    if path.is_relative_to(sandbox.root) and not is_held_back:
        return "is in the project. Use run_shell."
    if not os.access(path, os.F_OK):
        return "does not exist." + " Name the folder that is to hold it." * write
    if not (path.is_file() or path.is_dir()):
        return "is neither a file nor a folder."
    return ""
