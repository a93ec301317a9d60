"""Dates and times as people and programs write them."""

import re
from datetime import datetime

from stilts.knowledge.tables.grid import Cell

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[\d:.,Z+-]*)?")
_STAMP = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<a>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<mark>[-/. ]) ?"
    r"(?P<b>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ] ?(?P<c>\d{1,4})"
    # A colon follows only a whole year, or the 10 of "Jan 5 10:00:00" would be taken for one.
    r"(?:,?(?:[t ]|(?<=\d{4}):)"
    r"(?P<hour>\d{1,2})(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?) ?(?P<half>[ap]m)?"
    r" ?(?P<zone>z|utc|gmt|[-+]\d\d(?::?\d\d)?)?)?",
    re.ASCII,
)
_MAX_CHARS = 50
_CENTURY_PIVOT = 69
"""POSIX's rule for years of two digits."""


def parse_date(cell: Cell) -> tuple[datetime | None, datetime | None]:
    """Its value with the day first and with the month first, where it has one."""
    if not isinstance(cell, str) or len(cell) > _MAX_CHARS:
        return None, None
    if _ISO.fullmatch(cell):
        moment = _from_iso(cell)
        return moment, moment
    if not (match := _STAMP.fullmatch(" ".join(cell.lower().split()))):
        return None, None
    a, b, c = match["a"], match["b"], match["c"]
    time = _time(match)
    if a.isalpha():
        moment = _moment(c, a, b, time)
    elif len(a) == 4:
        moment = _moment(a, b, c, time)
    elif b.isalpha():
        moment = _moment(c, b, a, time)
    elif match["mark"] == ".":
        # Points are written with the day first. 1.2.10 is more likely a version.
        is_date = len(c) == 4 or len(a + b) == 4
        moment = (_moment(c, b, a, time) or _moment(c, a, b, time)) if is_date else None
    else:
        return _moment(c, b, a, time), _moment(c, a, b, time)
    return moment, moment


def _time(match: re.Match[str]) -> str:
    if not match["hour"]:
        return ""
    hour = int(match["hour"])
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] == "pm")
    zone = match["zone"] or ""
    return f"T{hour:02}{match['rest']}{'Z' if zone.isalpha() else zone}"


def _moment(year: str, month: str, day: str, time: str) -> datetime | None:
    if len(year) == 2:
        year = ("20" if int(year) < _CENTURY_PIVOT else "19") + year
    return _from_iso(f"{year}-{_MONTHS.get(month, month):0>2}-{day:0>2}{time}")


def _from_iso(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return None
