"""The files of a folder, as git would see them."""

import os
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter
from pathlib import Path
from stat import S_ISLNK, S_ISREG
from typing import TYPE_CHECKING, NamedTuple

from stilts.workspace.ignore import as_prefix, inherited_rules, is_ignored, read_rules

if TYPE_CHECKING:
    from stilts.workspace.paths import Workspace

_NEVER_ENTERED = frozenset(
    {".git", ".hg", ".svn", "node_modules", "__pycache__", ".tox", ".nox"}
    | {".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis"}
)


class Entry(NamedTuple):
    name: str
    """Relative to the workspace, with forward slashes."""
    stat: os.stat_result
    """Of the entry itself, not of what a symlink points to."""
    root: Path

    @property
    def path(self) -> Path:
        return self.root / self.name

    @property
    def is_link(self) -> bool:
        return S_ISLNK(self.stat.st_mode)


@dataclass(frozen=True)
class Listing:
    files: list[Entry]
    """Regular files and symlinks, sorted by name."""
    complete: bool
    """False if `max_files` stopped the walk. The deepest files are the ones left out."""


def walk(workspace: "Workspace", folder: Path | None = None) -> Listing:
    """List `folder` and below."""
    entries = _entries(workspace.root, folder or workspace.root)
    files = sorted(islice(entries, workspace.settings.max_files), key=attrgetter("name"))
    return Listing(files, complete=next(entries, None) is None)


def _entries(root: Path, start: Path) -> Iterator[Entry]:
    is_inside = start.is_relative_to(root)
    root_length = len(as_prefix(root)) if is_inside else 0
    top = as_prefix(start)
    queue = deque([(top, inherited_rules(root, start) if is_inside else [])])
    while queue:
        folder, rules = queue.popleft()
        children = _children(folder)
        if "pyvenv.cfg" in children and folder != top:
            continue
        if ".gitignore" in children:
            rules = read_rules(Path(folder, ".gitignore"), folder) + rules
        for name in sorted(children.keys() - _NEVER_ENTERED):
            if children[name].is_dir(follow_symlinks=False):
                if not is_ignored(rules, folder, f"{name}/"):
                    queue.append((f"{folder}{name}/", rules))
            elif not is_ignored(rules, folder, name) and (stat := _file_stat(children[name])):
                yield Entry(folder[root_length:] + name, stat, root)


def _children(folder: str) -> dict[str, os.DirEntry[str]]:
    try:
        with os.scandir(folder) as children:
            return {child.name: child for child in children}
    except OSError:
        return {}


def _file_stat(child: os.DirEntry[str]) -> os.stat_result | None:
    try:
        stat = child.stat(follow_symlinks=False)
    except OSError:
        return None
    return stat if S_ISREG(stat.st_mode) or S_ISLNK(stat.st_mode) else None
