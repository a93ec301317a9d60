"""Cutting a file into the short passages that search returns."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import PurePosixPath

from stilts.core.messages import Frozen
from stilts.knowledge.outline.symbols import CONSTRUCTORS, Definition, Outline, first_sentence
from stilts.knowledge.ranking import Chunk, Terms
from stilts.knowledge.words import parts, searchable, segments, words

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
    """The lines from `start` to `end`, counted from 1. Only a single very long line is cut."""
    symbol: str = ""
    kind: str = "text"
    signature: str = ""
    summary: str = ""
    score: float = 0
    """Comparable only within one search."""
    coverage: float = 0
    """The share of the question's content words that it matches, weighted by their rarity."""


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
        self._known = {word.lower() for word in set(words("\n".join(lines)))}
        self._name = file.parent.name if file.stem in _PACKAGE_FILES else file.stem
        self._place = searchable(str(file.parent)) + self._name_terms(file.name)
        self._summary = first_sentence(outline.doc)
        self._opening = next((n for n, line in enumerate(lines, 1) if _WORD.search(line)), 1)

    def chunk(self, owner: Definition | None, start: int, end: int) -> Chunk:
        text = "\n".join(self._lines[start - 1 : end])
        name = symbol = signature = summary = scope = about = ""
        kind = "text"
        if owner:
            name, symbol, scope, kind = owner.name, owner.qualified, owner.scope, owner.public_kind
            signature, summary = owner.short_signature, owner.summary
            about = f"{signature} {summary}" if start <= owner.start else ""
            if name in CONSTRUCTORS and owner.parent:
                name = owner.parent.name
        elif start <= self._opening:
            name, kind, summary, about = self._name, "module", self._summary, self._summary
        place = self._place + searchable(scope)
        terms = Terms(self._name_terms(name), searchable(about), place, searchable(text))
        return Chunk(start, end, text, symbol, kind, signature, summary, terms)

    def _name_terms(self, name: str) -> str:
        hidden = (
            w for word in words(name) for part in parts(word) for w in segments(part, self._known)
        )
        return searchable(" ".join([name, *hidden]))


def _pieces(lines: list[str], first: int, last: int) -> Iterator[tuple[int, int]]:
    """Ranges within the size limits, broken at a blank line where there is one."""
    while first <= last:
        if not lines[first - 1].strip():
            first += 1
            continue
        end, size = first, len(lines[first - 1])
        furthest = min(last, first + MAX_LINES - 1)
        while end < furthest and size + len(lines[end]) < MAX_CHARS:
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
