"""Headings that are written in the text itself, as in Markdown and reStructuredText."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from stilts.knowledge.documents.document import Line

_HASHES = re.compile(r"(#{1,6})\s+(\S.*)")
_RULE = re.compile(r"([-=~^*+\"'#])\1{2,}")
_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,}(?=\s*\w))")
_MAX_CHARS = 120


def mark_headings(lines: Sequence[Line]) -> list[Line]:
    """The lines with their headings marked, and without the signs that made them headings."""
    marked = list(lines)
    prose = [n for n in _outside_fences(lines) if lines[n].text and not lines[n].is_heading]
    hashed = {n: match for n in prose if (match := _HASHES.fullmatch(lines[n].text))}
    underlined = {a: b for a, b in pairwise(prose) if _underlines(lines, a, b)}
    # Where headings are made another way, a single # begins a comment in some code.
    has_others = bool(underlined) or any(line.is_heading for line in lines)
    if not has_others or any(len(match[1]) > 1 for match in hashed.values()):
        for n, match in hashed.items():
            title = match[2].rstrip("#").rstrip() if " #" in match[2] else match[2]
            marked[n] = lines[n]._replace(text=title, is_heading=len(title) <= _MAX_CHARS)
    for title_at, rule_at in underlined.items():
        if title_at and lines[title_at - 1].text == lines[rule_at].text:
            marked[title_at - 1] = lines[title_at - 1]._replace(text="")
        marked[title_at] = lines[title_at]._replace(
            text=lines[title_at].text.strip(), is_heading=True
        )
        marked[rule_at] = lines[rule_at]._replace(text="")
    return marked


def fenced(lines: Sequence[Line]) -> Iterator[bool]:
    """For each line, whether it belongs to a fenced block of code."""
    fence = ""
    for line in lines:
        if fence:
            yield True
            fence = "" if line.text.lstrip().startswith(fence) else fence
        else:
            fence = opening[1] if (opening := _FENCE.match(line.text)) else ""
            yield bool(fence)


def _outside_fences(lines: Sequence[Line]) -> Iterator[int]:
    return (n for n, inside in enumerate(fenced(lines)) if not inside)


def _underlines(lines: Sequence[Line], title_at: int, rule_at: int) -> bool:
    title, rule = lines[title_at].text.strip(), lines[rule_at].text
    if not _RULE.fullmatch(rule) or len(title) > _MAX_CHARS or _HASHES.match(title):
        return False
    if not any(map(str.isalnum, title)):
        return False
    # Word holds a title and its underline as two paragraphs.
    adjacent = lines[rule_at].number - lines[title_at].number <= 1
    above = lines[title_at - 1].text if title_at else ""
    return adjacent and (above in ("", rule) or len(rule) == len(title))
