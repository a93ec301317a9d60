"""Ranges of pages, as a user writes them and as a note states them."""

import re
from collections.abc import Sequence
from itertools import groupby

from stilts.core.errors import ToolError

MAX_PAGES = 3_000

_RANGE = re.compile(r"\s*(\d{1,9})\s*(?:([-\u2013])\s*(\d{0,9})\s*)?")
_LISTED = 12


def chosen(pages: str, total: int, name: str, unit: str = "page") -> list[int]:
    if not total:
        raise ToolError(f"{name} is empty: it has no {unit}s.")
    numbers: set[int] = set()
    for part in ("1-" if pages.lower() in ("", "all") else pages).split(","):
        if not (match := _RANGE.fullmatch(part)):
            raise ToolError(f"Cannot read pages={pages[:40]!r}. Write them like 1-3,7.")
        first = int(match[1])
        last = int(match[3] or total) if match[2] else first
        if not 1 <= first <= min(last, total):
            raise ToolError(f"{name} has {unit}s 1-{total}, so it has no {unit} {part.strip()}.")
        numbers.update(range(first, min(last, total, first + MAX_PAGES) + 1))
        if len(numbers) > MAX_PAGES:
            raise ToolError(
                f"{name} has {total:,} {unit}s. Choose up to {MAX_PAGES:,} with `pages`."
            )
    return sorted(numbers)


def spans(numbers: Sequence[int], unit: str = "page") -> str:
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0])]
    written = [f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs[:_LISTED]]
    more = f" and {sum(map(len, runs[_LISTED:]))} more" if runs[_LISTED:] else ""
    return f"{unit}{'s' * (len(numbers) > 1)} {', '.join(written)}{more}"


def extent_notes(numbers: Sequence[int], total: int, unit: str = "page") -> list[str]:
    return [f"Read only {spans(numbers, unit)} of {total}."] if len(numbers) < total else []
