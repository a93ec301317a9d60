"""Finding the text that a model quoted, although it got the white space wrong."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from stilts.core.errors import ToolError
from stilts.workspace.diff import line_opcodes

_TAB = 4
_MAX_PLACES = 6
_MAX_SHOWN_LINES = 12
_MAX_SHOWN_COLUMNS = 200


def _visible(line: str) -> str:
    """As it looks on a screen. No character changes its column."""
    return line.rstrip().replace("\N{NO-BREAK SPACE}", " ")


_SPELLINGS: tuple[Callable[[str], str], ...] = (
    str,
    lambda line: _visible(line).expandtabs(_TAB),
    lambda line: _visible(line).lstrip(),
)
"""Ways to compare lines, strictest first."""


def replace_once(name: str, text: str, old: str, new: str) -> str:
    """Replace the one place that reads `old`: exactly if there is one, else as it looks."""
    places = _first_places(text, old)
    if len(places) == 1:
        return text[: places[0]] + new + text[places[0] + len(old) :]
    if places:
        raise _ambiguous(name, [text.count("\n", 0, place) for place in places])
    lines = text.split("\n")
    old_lines, new_lines = _without_margins(old.split("\n"), new.split("\n") if new else [])
    finder = Finder(name, lines)
    if finder.holds(old_lines):
        start, fitted = finder.fit(old_lines, new_lines)
    else:
        start, before, after = finder.around_fragment(old)
        old_lines, new_lines = (f"{before}{part}{after}".split("\n") for part in (old, new))
        start, fitted = finder.fit(old_lines, new_lines, start)
    return "\n".join([*lines[:start], *fitted, *lines[start + len(old_lines) :]])


class Finder:
    """Looks for blocks of whole lines in one file."""

    def __init__(self, name: str, lines: Sequence[str]) -> None:
        self._name = name
        self._lines = lines
        self._spelled: dict[Callable[[str], str], str] = {}

    def fit(
        self, old: Sequence[str], new: Sequence[str], hint: int | None = None
    ) -> tuple[int, list[str]]:
        """Where `old` starts, and `new` in the file's style. `hint` may pick among equals."""
        start = self._locate(old, hint)
        found = self._lines[start : start + len(old)]
        if list(found) == list(old):
            return start, list(new)
        reindent = _reindenter(old, new, found, self._uses_tabs(found))
        if reindent is None:
            raise self._not_found(old)
        fitted: list[str] = []
        for tag, first, last, new_first, new_last in line_opcodes(old, new):
            fitted += (
                found[first:last] if tag == "equal" else map(reindent, new[new_first:new_last])
            )
        return start, fitted

    def holds(self, old: Sequence[str]) -> bool:
        loosest = _SPELLINGS[-1]
        return _block(old, loosest) in self._whole(loosest)

    def around_fragment(self, old: str) -> tuple[int, str, str]:
        """For text that starts or ends within a line: its first line, and the rest of its lines."""
        whole = self._whole(_visible)[1:]
        *complete, last = old.split("\n")
        wanted = "\n".join([*map(_visible, complete), _visible(last).ljust(len(last))])
        places = _first_places(whole, wanted) if wanted.strip() else []
        starts = [whole.count("\n", 0, place) for place in places]
        if len(places) > 1:
            raise _ambiguous(self._name, starts)
        if not places or starts[0] + len(complete) >= len(self._lines):
            raise self._not_found(old.strip("\n").split("\n"))
        ends = (places[0], places[0] + len(wanted))
        left, right = (end - whole.rfind("\n", 0, end) - 1 for end in ends)
        start = starts[0]
        return start, self._lines[start][:left], self._lines[start + len(complete)][right:]

    def _whole(self, spell: Callable[[str], str]) -> str:
        if spell not in self._spelled:
            self._spelled[spell] = _block(self._lines, spell)
        return self._spelled[spell]

    def _locate(self, old: Sequence[str], hint: int | None) -> int:
        for spell in _SPELLINGS:
            whole, wanted = self._whole(spell), _block(old, spell)
            if hint is not None and _block(self._lines[hint : hint + len(old)], spell) == wanted:
                return hint
            starts = [whole.count("\n", 0, place) for place in _first_places(whole, wanted)]
            if len(starts) > 1:
                raise _ambiguous(self._name, starts)
            if starts:
                return starts[0]
        raise self._not_found(old)

    def _uses_tabs(self, found: Sequence[str]) -> bool:
        indented = (line for part in (found, self._lines) for line in part if _width(line))
        return next(indented, "").startswith("\t")

    def _not_found(self, old: Sequence[str]) -> ToolError:
        if not any(self._lines):
            return ToolError(
                f"{self._name} is empty, so it has no text to replace. Use write_file."
            )
        problem = f"The text to replace is not in {self._name}."
        old = old[:_MAX_SHOWN_LINES]
        start = _nearest(self._lines, old)
        if start is None:
            return ToolError(f"{problem} Read the file, and copy the text exactly.")
        shown = [line[:_MAX_SHOWN_COLUMNS] for line in self._lines[start : start + len(old)]]
        return ToolError(
            f"{problem} Copy it exactly. The nearest text, from line {start + 1}, is:\n"
            + "\n".join(shown)
        )


def _block(lines: Sequence[str], spell: Callable[[str], str]) -> str:
    return "\n".join(["", *map(spell, lines), ""])


def _first_places(text: str, wanted: str) -> list[int]:
    def places() -> Iterator[int]:
        place = -1
        while (place := text.find(wanted, place + 1)) >= 0:
            yield place

    return list(islice(places(), _MAX_PLACES))


def _ambiguous(name: str, starts: Sequence[int]) -> ToolError:
    count = f"{len(starts)} or more" if len(starts) == _MAX_PLACES else len(starts)
    lines = ", ".join(str(start + 1) for start in dict.fromkeys(starts))
    return ToolError(
        f"The text to replace is ambiguous: it matches {count} places in {name} (lines {lines}). "
        "Add neighbouring lines to make it unique."
    )


def _without_margins(old: list[str], new: list[str]) -> tuple[list[str], list[str]]:
    """Drop the blank lines round `old`, and as many round `new`."""
    old_above, old_below = _margins(old)
    if old_above == len(old):
        return old, new
    new_above, new_below = _margins(new)
    return (
        old[old_above : len(old) - old_below],
        new[min(old_above, new_above) : len(new) - min(old_below, new_below)],
    )


def _margins(lines: Sequence[str]) -> tuple[int, int]:
    filled = [index for index, line in enumerate(lines) if line.strip()]
    return (filled[0], len(lines) - 1 - filled[-1]) if filled else (len(lines), len(lines))


def _width(line: str) -> int:
    """The columns of indentation. A blank line has none."""
    body = line.lstrip(" \t")
    return len(line[: len(line) - len(body)].expandtabs(_TAB)) if body else 0


def _reindenter(
    old: Sequence[str], new: Sequence[str], found: Sequence[str], tabs: bool
) -> Callable[[str], str] | None:
    """The one shift and stretch that takes the quoted indentation to the file's, if any does."""
    pairs = {(_width(a), _width(b)) for a, b in zip(old, found, strict=True) if a.strip()}
    (low, file_low), (high, file_high) = min(pairs, default=(0, 0)), max(pairs, default=(0, 0))
    if high > low:
        stretch = (file_high - file_low) / (high - low)
    else:
        step = math.gcd(low, *map(_width, new))
        stretch = _TAB / step if tabs and step > 1 and not _has_tabs(new) else 1

    def columns(width: int) -> int:
        return max(0, file_low + round((width - low) * stretch))

    def reindent(line: str) -> str:
        if not line.strip():
            return ""
        width = columns(_width(line))
        indent = "\t" * (width // _TAB) + " " * (width % _TAB) if tabs else " " * width
        return indent + line.lstrip(" \t")

    uniform = stretch > 0 and all(columns(quoted) == real for quoted, real in pairs)
    return reindent if uniform else None


def _has_tabs(lines: Sequence[str]) -> bool:
    return any(line.startswith("\t") for line in lines)


def _nearest(lines: Sequence[str], old: Sequence[str]) -> int | None:
    """Where the block most like `old` starts, looking round the lines most like its longest."""
    from rapidfuzz import fuzz, process

    have, want = ([line.strip()[:_MAX_SHOWN_COLUMNS] for line in part] for part in (lines, old))
    anchor = max(want, key=len)
    similar = process.extract(anchor, have, scorer=fuzz.ratio, score_cutoff=40, limit=20)
    starts = [max(0, index - want.index(anchor)) for _line, _score, index in similar]
    return max(
        starts,
        key=lambda start: fuzz.ratio("\n".join(want), "\n".join(have[start : start + len(want)])),
        default=None,
    )
