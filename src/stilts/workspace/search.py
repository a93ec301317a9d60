"""Searching the text of the workspace's files, line by line."""

import math
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from stilts.core.errors import ToolError
from stilts.workspace.paths import Workspace
from stilts.workspace.text import read_text
from stilts.workspace.walk import walk

REGEX_SECONDS = 5.0
_MAX_QUERY_CHARS = 1_000
_MAX_KEPT_HITS = 1_000
_MAX_REPEATS = 100_000

Find = Callable[[str], int]
"""The offset of the first match in a text, or -1."""


@dataclass(frozen=True)
class Hit:
    name: str
    line: int
    column: int
    text: str
    before: list[str]
    after: list[str]


@dataclass
class Findings:
    hits: list[Hit] = field(default_factory=list)
    """The first of the matching lines."""
    counts: Counter[str] = field(default_factory=Counter)
    """How many lines match in each file, kept as hits or not."""
    gaps: list[str] = field(default_factory=list)
    """A sentence for each part of the workspace that was not searched."""


def search(workspace: Workspace, query: str, context: int = 0) -> Findings:
    """Lines that match the first reading of `query` to match anywhere, found in one pass."""
    readings = {find: Findings() for find in _readings(query.strip("\r\n"))}
    gaps: list[str] = []
    too_slow = False
    for name, text in _texts(workspace, gaps):
        for find, findings in readings.items():
            try:
                _scan(findings, find, name, text, context)
            except TimeoutError:
                too_slow = True
            if findings.counts:
                break  # Looser readings no longer matter.
    best = next((findings for findings in readings.values() if findings.counts), Findings())
    if too_slow and best is not next(iter(readings.values())):
        gaps.append(f"The regular expression was stopped after {REGEX_SECONDS:g} s: simplify it.")
    best.gaps = gaps
    return best


def _scan(findings: Findings, find: Find, name: str, text: str, context: int) -> None:
    if not text or find(text) < 0:
        return
    lines = text.removesuffix("\n").split("\n")
    for index, line in enumerate(lines):
        if (column := find(line)) >= 0:
            findings.counts[name] += 1
            if len(findings.hits) < _MAX_KEPT_HITS:
                before = lines[max(0, index - context) : index]
                after = lines[index + 1 : index + 1 + context]
                findings.hits.append(Hit(name, index + 1, column, line, before, after))


def _texts(workspace: Workspace, gaps: list[str]) -> Iterator[tuple[str, str]]:
    limits = workspace.settings
    listing = walk(workspace)
    if not listing.complete:
        gaps.append(f"Stopped at {limits.max_files:,} files (workspace.max_files).")
    if large := [file.name for file in listing.files if file.stat.st_size > limits.max_file_bytes]:
        others = f" and {len(large) - 1} more" if large[1:] else ""
        gaps.append(f"Too large to search: {large[0]}{others} (workspace.max_file_bytes).")
    budget = limits.max_search_bytes
    for file in listing.files:
        # A link's target is either searched under its own name, or out of bounds.
        if file.is_link or file.stat.st_size > limits.max_file_bytes:
            continue
        budget -= file.stat.st_size
        if budget < 0:
            gaps.append(
                f"Stopped at {limits.max_search_bytes:,} bytes (workspace.max_search_bytes), "
                f"before {file.name}."
            )
            return
        try:
            yield file.name, read_text(file.path, limits.max_file_bytes).text
        except ToolError:
            continue  # Binary, or gone since the walk.


def _readings(query: str) -> list[Find]:
    """Literal text, then a regular expression. Capitals count, unless nothing has them."""
    if not query.strip():
        raise ToolError("The query is empty. Give the text to look for.")
    if len(query) > _MAX_QUERY_CHARS or "\n" in query:
        raise ToolError(f"Search for one line of at most {_MAX_QUERY_CHARS:,} characters.")
    lower = query.lower()

    def exactly(text: str) -> int:
        return text.find(query)

    def in_any_case(text: str) -> int:
        return text.lower().find(lower)

    expression = _expression(query)
    readings = [in_any_case, expression] if query == lower else [exactly, expression, in_any_case]
    return [find for find in readings if find]


def _expression(query: str) -> Find | None:
    # Compiling unrolls counted repeats, and has no time limit of its own.
    repeats = math.prod(int(count) or 1 for count in re.findall(r"\{\s*(\d+)", query))
    if repeats > _MAX_REPEATS or not re.search(r"[\\.^$*+?{\[(|]", query):
        return None
    import regex

    unescaped = re.sub(r"\\.", "", query)
    case = regex.IGNORECASE if unescaped == unescaped.lower() else 0
    try:
        pattern = regex.compile(query, regex.MULTILINE | case)
    except (regex.error, RecursionError, ValueError):
        return None
    seconds_left = REGEX_SECONDS

    def find(text: str) -> int:
        nonlocal seconds_left
        if seconds_left <= 0:
            raise TimeoutError
        started = time.monotonic()
        try:
            match = pattern.search(text, timeout=seconds_left, concurrent=True)
        finally:
            seconds_left -= time.monotonic() - started
        return match.start() if match else -1

    return find
