"""The part of a file that the model rewrites, and splicing its version back in."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property

from stilts.agent.narrow import FENCE
from stilts.agent.playbooks.steps.source import Edit, Source, indent_of
from stilts.agent.playbooks.steps.trees import comment_lines, docstring_lines

_SHOWN_DOCSTRING_LINES = 1


@dataclass(frozen=True)
class Unit:
    source: Source
    first: int
    last: int

    @cached_property
    def numbers(self) -> list[int]:
        """The lines that the model sees. A long docstring would cost more than the code."""
        hidden = self._prose if len(self._prose) > _SHOWN_DOCSTRING_LINES else set()
        return [number for number in range(self.first, self.last + 1) if number not in hidden]

    @cached_property
    def indent(self) -> str:
        filled = [line for line in self.source.between(self.first, self.last) if line.strip()]
        return min(map(indent_of, filled), key=len, default="")

    @cached_property
    def lines(self) -> list[str]:
        return [self.source.lines[number - 1].removeprefix(self.indent) for number in self.numbers]

    @cached_property
    def _prose(self) -> set[int]:
        return docstring_lines(self.source, self.first, self.last)

    def fenced(self) -> str:
        return "\n".join([f"{FENCE}{self.source.fence_label}", *self.lines, FENCE])

    def upto(self, number: int) -> list[str]:
        """The lines before this one."""
        return [line for n, line in zip(self.numbers, self.lines, strict=True) if n < number]

    def hunks(self, code: str) -> list["Hunk"]:
        """How the model's version differs, apart from remarks that it dropped or added."""
        written = Source(self.source.path, code)
        aside, known = _asides(written, 1, len(written.lines)), self._prose
        mine = _asides(self.source, self.first, self.last)
        old = [(n, line) for n, line in zip(self.numbers, self.lines, strict=True) if n not in mine]
        new = [line.rstrip() for n, line in enumerate(written.lines, 1) if n not in aside]
        matcher = SequenceMatcher(None, [_plain(s) for _, s in old], [*map(_plain, new)], False)
        hunks = []
        for tag, start, end, new_start, new_end in matcher.get_opcodes():
            if tag != "equal":
                first = old[start][0] if start < len(old) else self.last + 1
                if start == end and start:
                    first = old[start - 1][0] + 1
                    while first in known:
                        first += 1
                last = old[end - 1][0] if end > start else first - 1
                lines = [self.indent * bool(s) + s for s in new[new_start:new_end]]
                if start == 0 and end > 1 and len(lines) > 1:  # The signature is a change apart.
                    hunks.append(Hunk(first, first, [lines.pop(0)]))
                    first = old[1][0]
                hunks.append(Hunk(first, last, lines))
        return hunks

    def edit(self, hunks: Sequence["Hunk"]) -> Edit:
        after = self.source
        kept = self._prose | comment_lines(after, self.first, self.last)
        for hunk in reversed(hunks):
            prose = [after.lines[n - 1] for n in range(hunk.first, hunk.last + 1) if n in kept]
            lines = [*hunk.lines[:1], *prose, *hunk.lines[1:]]
            after = after.replacing(hunk.first, hunk.last, lines).after
        return Edit(self.source, after)


@dataclass(frozen=True)
class Hunk:
    """With `last` before `first`, an insertion."""

    first: int
    last: int
    lines: Sequence[str]

    @property
    def adds_lines(self) -> bool:
        return len(self.lines) > self.last - self.first + 1

    @property
    def lost(self) -> int:
        return max(self.last - self.first + 1 - len(self.lines), 0)


def _asides(source: Source, first: int, last: int) -> set[int]:
    """The lines of code that are blank, comments or docstrings."""
    lines = enumerate(source.between(first, last), first)
    blank = {number for number, line in lines if source.language and not line.strip()}
    return blank | comment_lines(source, first, last) | docstring_lines(source, first, last)


def _plain(line: str) -> str:
    return line.rstrip().replace('"', "'")
