"""An edit's unified diff, as the pairs of texts that an editor shows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from stilts.workspace.diff import split_lines

_HUNK = re.compile(r"@@ -\d+(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_NOWHERE = "/dev/null"


@dataclass(frozen=True)
class Hunk:
    path: Path
    line: int
    old: str | None
    """None for a new file."""
    new: str


def hunks_in(diff: str, root: Path) -> Iterator[Hunk]:
    """Of a diff that Stilts wrote. A hunk may hold any text, so its counts say where it ends."""
    lines = iter(_with_true_endings(diff))
    source = target = ""
    for line in lines:
        if line.startswith("--- "):
            source, target = line[4:-1], next(lines, "")[4:-1]
        elif source and (header := _HUNK.match(line)):
            old_count, start, new_count = (int(number or 1) for number in header.groups())
            old, new = list[str](), list[str]()
            while (len(old) < old_count or len(new) < new_count) and (line := next(lines, "")):
                old += [line[1:]] * (line[0] in " -")
                new += [line[1:]] * (line[0] in " +")
            name = (source if target == _NOWHERE else target)[2:]
            before = None if source == _NOWHERE else "".join(old)
            yield Hunk(root / name, max(start, 1), before, "".join(new))


def _with_true_endings(diff: str) -> list[str]:
    lines: list[str] = []
    for line in split_lines(diff):
        if lines and line.startswith("\\"):
            lines[-1] = lines[-1].removesuffix("\n")
        else:
            lines.append(line)
    return lines
