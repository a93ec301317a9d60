"""Cutting a file into the short passages that search returns."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import PurePosixPath

from stilts.core.messages import Frozen
from stilts.knowledge.outline.symbols import Definition, Outline, first_sentence, label
from stilts.knowledge.ranking import Terms
from stilts.knowledge.words import searchable

MAX_LINES = 40
MAX_CHARS = 1_800

_LEAVES = ("constant", "key")
_CONTAINERS = ("class", "section", "heading")
_PACKAGE_FILES = ("__init__", "index", "mod", "lib", "main")
_WORD = re.compile(r"\w")


class Passage(Frozen):
    path: str
    start: int
    end: int
    text: str
    """Exactly the lines from `start` to `end`, counted from 1."""
    symbol: str = ""
    kind: str = "text"
    signature: str = ""
    summary: str = ""
    score: float = 0
    """Comparable only within one search."""
    coverage: float = 0
    """The share of the question's content words that it matches, weighted by their rarity."""


@dataclass(frozen=True)
class Chunk:
    """A passage as it is stored."""

    start: int
    end: int
    text: str
    name: str
    symbol: str
    kind: str
    signature: str
    summary: str
    terms: Terms


def cut(path: str, lines: list[str], outline: Outline) -> Iterator[Chunk]:
    """Every line that holds a word is in a chunk. An attribute or key also has one of its own."""
    owners: list[Definition | None] = [None] * len(lines)
    members = []
    for definition in outline.definitions:
        parent = definition.parent
        first, last = definition.start - definition.comment_lines, definition.end
        if parent and parent.kind in _CONTAINERS and definition.kind in _LEAVES:
            members.append((definition, first, last))
        elif not parent or parent.kind in _CONTAINERS or parent.end - parent.start >= MAX_LINES:
            owners[first - 1 : last] = [definition] * (last - first + 1)
    runs, first = [], 1
    for _, group in groupby(owners, id):
        last = first + len(list(group)) - 1
        runs.append((owners[first - 1], first, last))
        first = last + 1
    file = _File(path, lines, outline)
    seen = set()
    for owner, first, last in (*runs, *members):
        for start, end in _pieces(lines, first, last):
            if (start, end) not in seen:
                seen.add((start, end))
                yield file.chunk(owner, start, end)


class _File:
    def __init__(self, path: str, lines: list[str], outline: Outline) -> None:
        file = PurePosixPath(path)
        self._lines = lines
        self._name = file.parent.name if file.stem in _PACKAGE_FILES else file.stem
        self._place = searchable(path)
        self._summary = first_sentence(outline.doc)

    def chunk(self, owner: Definition | None, start: int, end: int) -> Chunk:
        text = "\n".join(self._lines[start - 1 : end])
        if owner is None:
            opens = not any(self._lines[: start - 1]) if start < MAX_LINES else False
            name, summary = (self._name, self._summary) if opens else ("", "")
            terms = Terms(searchable(name), searchable(summary), self._place, searchable(text))
            return Chunk(
                start, end, text, name, "", "module" if opens else "text", "", summary, terms
            )
        signature, summary = label(owner.signature), first_sentence(owner.doc)
        about = searchable(f"{signature} {summary}") if start <= owner.start else ""
        place = self._place + searchable(owner.scope)
        terms = Terms(searchable(owner.name), about, place, searchable(text))
        kind = "section" if owner.kind == "heading" else owner.kind
        return Chunk(start, end, text, owner.name, owner.qualified, kind, signature, summary, terms)


def _pieces(lines: list[str], first: int, last: int) -> Iterator[tuple[int, int]]:
    """Ranges within the size limits, broken at a blank line where there is one."""
    while first <= last:
        if not lines[first - 1].strip():
            first += 1
            continue
        end, size = first, len(lines[first - 1])
        while end < min(last, first + MAX_LINES - 1) and size + len(lines[end]) < MAX_CHARS:
            size += len(lines[end]) + 1
            end += 1
        if end < last:
            middle = (first + end) // 2
            end = next((n for n in range(end, middle, -1) if not lines[n].strip()), end)
        while not lines[end - 1].strip():
            end -= 1
        if any(map(_WORD.search, lines[first - 1 : end])):
            yield first, end
        first = end + 1
