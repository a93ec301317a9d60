"""The files that a glob, a folder or a bare name stands for."""

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import PurePosixPath

from stilts.workspace.paths import Workspace
from stilts.workspace.walk import Listing, walk

_WILDCARD = re.compile(r"[*?\[{]")
_BRACES = re.compile(r"\{([^{}]*)\}")


def find_files(workspace: Workspace, pattern: str) -> Listing:
    """Letter case is ignored in all but the folders that the pattern starts with."""
    pattern = pattern.strip().replace("\\", "/")
    path = workspace.resolve(pattern)
    if os.path.isdir(path):  # noqa: PTH112 - never raises
        return walk(workspace, path)
    parts = pattern.rstrip("/").split("/")
    folders = list(takewhile(lambda part: not _WILDCARD.search(part), parts[:-1]))
    base = workspace.resolve("/".join([*folders, "."]))
    if not os.path.isdir(base):  # noqa: PTH112
        folders, base = [], workspace.root
    rest = "/".join(parts[len(folders) :]).lower()
    globs = [glob.split("/") for glob in _expand(rest if folders else f"**/{rest}")]
    skipped = len(PurePosixPath(workspace.name(base)).parts)
    listing = walk(workspace, base)
    found = []
    for file in listing.files:
        segments = file.name.lower().split("/")[skipped:]
        if rest in "/".join(segments) or any(_matches(glob, segments) for glob in globs):
            found.append(file)
    return Listing(found, listing.complete)


def _expand(glob: str) -> list[str]:
    """One glob for each choice in the first pair of braces."""
    braces = _BRACES.search(glob)
    if braces is None:
        return [glob]
    before, after = glob[: braces.start()], glob[braces.end() :]
    return [before + choice.strip() + after for choice in braces[1].split(",")]


def _matches(glob: Sequence[str], segments: Sequence[str]) -> bool:
    reached = {0}
    for part in glob:
        if part == "**" and reached:
            reached = set(range(min(reached), len(segments) + 1))
        else:
            reached = {
                at + 1 for at in reached if at < len(segments) and fnmatchcase(segments[at], part)
            }
    return len(segments) in reached
