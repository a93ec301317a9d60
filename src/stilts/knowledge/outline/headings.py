"""Outlines of prose: the headings of Markdown, reStructuredText and plain text."""

import re
from collections.abc import Iterator

from stilts.knowledge.outline.symbols import Definition, Outline, label, nest

_HASHES = re.compile(r" {0,3}(#{1,6})\s+(\S.*)")
_UNDERLINE = re.compile(r"([-=~^*+\"'#])\1{2,}\s*")
_FENCE = re.compile(r"\s*(`{3,})[^`]*$")


def outline_headings(lines: list[str]) -> Outline:
    headings = nest(_headings(lines), len(lines))
    for heading in headings:
        while not lines[heading.end - 1].strip():
            heading.end -= 1
    return Outline(headings)


def _headings(lines: list[str]) -> Iterator[tuple[int, Definition]]:
    levels = {"=": 1, "-": 2}
    fence = ""
    for number, line in enumerate(lines, 1):
        below = lines[number] if number < len(lines) else ""
        if fence:
            fence = "" if line.strip().startswith(fence) else fence
        elif opened := _FENCE.match(line):
            fence = opened[1]
        elif hashes := _HASHES.match(line):
            yield (
                len(hashes[1]),
                Definition(label(hashes[2].rstrip(" #")), "heading", number, number),
            )
        elif _UNDERLINE.fullmatch(below) and line.strip() and not _UNDERLINE.fullmatch(line):
            above = lines[number - 2] if number > 1 else ""
            if above == below or not above.strip():
                start = number - (above == below)
                level = levels.setdefault(below[0], len(levels) + 1)
                yield level, Definition(label(line), "heading", start, number)
