"""What differs between two texts, line by line."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_MOST_WORK = 5 * 10**9
"""Of lines times changed lines, which is what a comparison costs. This is about a second."""


def split_lines(text: str) -> list[str]:
    """Lines with their endings. Unlike `str.splitlines`, it leaves form feeds and the like be."""
    return _LINE.findall(text)


def line_opcodes(old: Sequence[str], new: Sequence[str]) -> list[tuple[Any, int, int, int, int]]:
    """As `SequenceMatcher.get_opcodes`, which takes minutes on a long, repetitive file."""
    from rapidfuzz.distance import Levenshtein

    most_changes = _MOST_WORK // (len(old) + len(new) + 1)
    if Levenshtein.distance(old, new, score_cutoff=most_changes, score_hint=64) > most_changes:
        return _one_change(old, new)
    return [
        (op.tag, op.src_start, op.src_end, op.dest_start, op.dest_end)
        for op in Levenshtein.opcodes(old, new, score_hint=64)
    ]


def _one_change(old: Sequence[str], new: Sequence[str]) -> list[tuple[Any, int, int, int, int]]:
    """All that lies between the first line that differs and the last."""
    from rapidfuzz.distance import Postfix, Prefix

    head = Prefix.similarity(old, new)
    tail = Postfix.similarity(old[head:], new[head:])
    end, new_end = len(old) - tail, len(new) - tail
    return [
        *[("equal", 0, head, 0, head)] * bool(head),
        ("replace", head, end, head, new_end),
        *[("equal", end, len(old), new_end, len(new))] * bool(tail),
    ]


def unified_diff(old_name: str | None, new_name: str | None, old: str, new: str) -> str:
    """A name is None on the side where the file does not exist."""
    source = f"a/{old_name}" if old_name else "/dev/null"
    target = f"b/{new_name}" if new_name else "/dev/null"
    hunks = "".join(_hunks(split_lines(old), split_lines(new)))
    diff = f"--- {source}\n+++ {target}\n{hunks}"
    if old_name and new_name and old_name != new_name:
        rename = f"diff --git {source} {target}\nrename from {old_name}\nrename to {new_name}\n"
        return rename + diff if hunks else rename
    return diff


class _Grouper(SequenceMatcher[str]):
    """difflib's grouping of changes into hunks, over a faster comparison."""

    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        self._opcodes = line_opcodes(old, new)

    def get_opcodes(self) -> list[tuple[Any, int, int, int, int]]:
        return self._opcodes


def _hunks(old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
    for group in _Grouper(old, new).get_grouped_opcodes():
        first, last = group[0], group[-1]
        yield f"@@ -{_range(first[1], last[2])} +{_range(first[3], last[4])} @@\n"
        added: list[str] = []
        for tag, start, end, new_start, new_end in group:
            if tag == "equal":
                yield from added + _marked(" ", old[start:end])
                added = []
            else:
                yield from _marked("-", old[start:end])
                added += _marked("+", new[new_start:new_end])
        yield from added


def _range(start: int, end: int) -> str:
    length = end - start
    return f"{start + 1}" if length == 1 else f"{start + bool(length)},{length}"


def _marked(mark: str, lines: Sequence[str]) -> list[str]:
    return [
        mark + line if line.endswith("\n") else f"{mark}{line}\n\\ No newline at end of file\n"
        for line in lines
    ]
