"""Logs and other text: a row for each line, with the fields that most lines have."""

import json
import re
from collections import Counter

from stilts.knowledge.tables.grid import Cell, Grid, by_column, check_size
from stilts.knowledge.tables.records import flatten

_SAMPLE_LINES = 2_000
_OPENING_CHARS = 200
"""How far into a line its time and level may be."""
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_ACCESS = re.compile(
    r"(?P<ip>\S+) \S+ (?P<user>\S+) \[(?P<time>[^\] ]+)[^\]]{0,9}\] "
    r'"(?:(?P<method>[A-Z]+) (?P<path>[^\s"]++))?[^"]*" (?P<status>\d{3}) (?P<bytes>\d+|-)'
    r'(?: "(?P<referrer>[^"]*)" "(?P<agent>[^"]*)")?'
)
_TIME = re.compile(
    r"(?P<time>(?:\d{4}[-/]\d\d[-/]\d\d|\d\d?[-/.](?:\d\d?|[A-Z][a-z]{2})[-/.]\d{4}"
    r"|[A-Z][a-z]{2} +\d\d?)[T :]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?"
    r"|\d{4}-\d\d-\d\d|\b\d\d:\d\d:\d\d(?:[.,]\d+)?)(?:Z| ?[-+]\d\d:?\d\d)?"
)
_LEVELS = "TRACE|DEBUG|INFO|NOTICE|WARN(?:ING)?|ERROR|SEVERE|CRIT(?:ICAL)?|FATAL|PANIC"
_LEVEL = re.compile(rf"\b(?:{_LEVELS})\b|(?i:(?<=[\[:|])(?:{_LEVELS})(?= *[\]:|]))")
_LEADING_LEVEL = re.compile(rf"\W*({_LEVELS})\b", re.IGNORECASE)
_PAIR = re.compile(r'(?<![^\s,;(\[])([A-Za-z_][\w.-]*)=(?:"((?:[^"\\]|\\.){0,2000})"|(\S*))')


def read_log(text: str) -> Grid:
    check_size(text.count("\n"), 2)
    every = _COLOUR.sub("", text).replace("\xa0", " ").rstrip().split("\n")
    lines = [(number, line.rstrip()) for number, line in enumerate(every, 1) if line.strip()]
    # Indented lines continue an entry, as those of a traceback do.
    entries = [line for _, line in lines if not line[0].isspace()]
    sample = entries[:: len(entries) // _SAMPLE_LINES | 1]
    seen = Counter(key for line in sample for key in _fields(line))
    keys = [key for key, count in seen.items() if count * 2 >= len(sample)]

    def row(number: int, line: str) -> list[Cell]:
        fields = _fields(line) if keys else {}
        return [number, line, *(fields.get(key, "") for key in keys)]

    blank = len(every) - len(lines)
    return Grid(
        ["line", "text", *keys],
        by_column(row(number, line) for number, line in lines),
        notes=[f"Blank lines have no row ({blank:,} of {len(every):,})."] if blank else [],
        decimal_point=True,
        verbatim=("text", "message"),
    )


def _fields(line: str) -> dict[str, Cell]:
    if access := _ACCESS.match(line):
        return {key: value for key, value in access.groupdict().items() if value is not None}
    if line.startswith("{"):
        try:
            return flatten(json.loads(line))
        except ValueError:
            pass
    pairs = _PAIR.findall(line) if "=" in line else []
    fields: dict[str, Cell] = {key: quoted or bare.rstrip(",;)]") for key, quoted, bare in pairs}
    return _opening(line, is_all_pairs=bool(_PAIR.match(line))) | fields


def _opening(line: str, is_all_pairs: bool) -> dict[str, Cell]:
    """The time as the log's own clock showed it, the level, and the message after them."""
    fields: dict[str, Cell] = {}
    end = 0
    if time := _TIME.search(line, 0, _OPENING_CHARS):
        fields["time"], end = " ".join(time["time"].split()), time.end()
    leading = _LEADING_LEVEL.match(line, end, end + _OPENING_CHARS)
    if level := leading or _LEVEL.search(line, 0, _OPENING_CHARS):
        fields["level"], end = level[1 if leading else 0].upper(), level.end()
        if not is_all_pairs:
            if time and 0 <= time.start() - end <= 3:
                end = time.end()
            fields["message"] = line[end:].lstrip("]:|- \t")
    return fields
