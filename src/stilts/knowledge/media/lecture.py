"""A transcript divided into sections."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from stilts.core.errors import ToolError
from stilts.knowledge.media.transcript import CLOCK, Cue, clock, paragraphs, seconds_of

_SECTION_SECONDS = 300
_HEADING = re.compile(r"(#{1,6}) +(.+)")
_SPAN = rf"({CLOCK})(?: ?(?:-->|[-\u2013]) ?{CLOCK})?"
_STAMPED = re.compile(rf"(?:\[{_SPAN}\]|\({_SPAN}\)|{_SPAN}(?!\S)) ?(.*)")


@dataclass
class Passage:
    start: float | None
    text: str


@dataclass
class Section:
    title: str
    passages: list[Passage] = field(default_factory=list)


Mark = tuple[float, str]
"""When a section begins, and its title."""


def sections_of(cues: Sequence[Cue], marks: Sequence[Mark] = ()) -> list[Section]:
    """Without `marks`, a section begins at a pause every few minutes."""
    marks = sorted(marks)
    if marks and marks[-1][0] > cues[-1].end:
        raise ToolError(
            f"The section {marks[-1][1]!r} starts at {clock(marks[-1][0])}, "
            f"after the transcript ends at {clock(cues[-1].end)}."
        )
    marks = marks or _marks_at_pauses(list(paragraphs(cues)))
    starts = [start for start, _ in marks]
    sections = [Section(""), *(Section(title) for _, title in marks)]
    for number, run in groupby(cues, lambda cue: bisect_right(starts, cue.start)):
        sections[number].passages = [Passage(p.start, p.text) for p in paragraphs(list(run))]
    return sections


def written_sections(text: str, marks: Sequence[Mark] = ()) -> tuple[str, list[Section]]:
    """The title and sections of text whose lines may begin with a time, or be Markdown headings."""
    lines = [" ".join(line.split()) for line in text.strip().split("\n")]
    is_titled = lines[0].startswith("# ") and not any(line.startswith("# ") for line in lines[1:])
    title = lines.pop(0).removeprefix("# ") if is_titled else ""
    sections = _parsed(lines)
    passages = [passage for section in sections for passage in section.passages]
    if not passages:
        raise ToolError("The transcript holds no text.")
    if len(sections) == 1 and (cues := _as_cues(passages)):
        return title, sections_of(cues, marks)
    if marks:
        raise ToolError(
            "`sections` needs a transcript with no headings, and with times in order throughout. "
            "Leave it out, and put headings such as `## Results` in the text."
        )
    return title, sections


def _parsed(lines: Sequence[str]) -> list[Section]:
    parts: list[tuple[str, list[tuple[float | None, list[str]]]]] = [("", [])]
    is_open = False
    for line in lines:
        passages = parts[-1][1]
        if heading := _HEADING.fullmatch(line):
            parts.append((heading[2], []))
        elif stamped := _STAMPED.fullmatch(line):
            passages.append((seconds_of(stamped[1] or stamped[2] or stamped[3]), [stamped[4]]))
        elif line and passages and (is_open or not any(passages[-1][1])):
            passages[-1][1].append(line)
        elif line:
            passages.append((None, [line]))
        is_open = bool(line)
    return [
        Section(title, [Passage(at, " ".join(said).strip()) for at, said in passages if any(said)])
        for title, passages in parts
    ]


def _as_cues(passages: Sequence[Passage]) -> list[Cue]:
    """None, unless every passage has a time and they are in order."""
    starts = [passage.start for passage in passages if passage.start is not None]
    if len(starts) < len(passages) or starts != sorted(starts):
        return []
    return [
        Cue(start=start, end=end, text=passage.text)
        for passage, (start, end) in zip(passages, pairwise([*starts, starts[-1]]), strict=True)
    ]


def _marks_at_pauses(passages: Sequence[Cue]) -> list[Mark]:
    """After each five minutes, the longest pause of the next one, unless the end is near."""
    starts, firsts = [passage.start for passage in passages], [0]
    while (due := bisect_right(starts, starts[firsts[-1]] + _SECTION_SECONDS)) < len(starts) - 1:
        soon = range(due, bisect_right(starts, starts[due] + 60))
        firsts.append(max(soon, key=lambda n: starts[n] - passages[n - 1].end))
    spans = pairwise([*firsts, len(passages)])
    return [
        (
            starts[first],
            f"Part {number}: {clock(starts[first])} to {clock(passages[after - 1].end)}",
        )
        for number, (first, after) in enumerate(spans, 1)
    ]
