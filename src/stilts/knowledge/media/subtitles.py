"""SubRip, WebVTT, SubViewer and SubStation files.

Libraries for these are made for styling, and drop words in braces or a line that is a number.
"""

import html
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from pathlib import Path

from stilts.core.errors import ToolError
from stilts.knowledge.documents.files import checked_version
from stilts.knowledge.media.transcript import CLOCK, Cue, Transcript, seconds_of
from stilts.workspace.text import read_text

SUFFIXES = frozenset({".srt", ".vtt", ".sbv", ".ass", ".ssa"})

_MAX_BYTES = 20_000_000
_TIMES = re.compile(rf"({CLOCK})(?:\s*+(?:-{{1,3}} ?>|[\u2013\u2014]>|→)\s*+|,)({CLOCK})(?:\s.*)?")
_BROKEN_TIMES = re.compile(r"-?[0-9]+:[0-9]\S*+\s*+-->.*")
_DIALOGUE = re.compile(
    rf"Dialogue:[^,]*, *({CLOCK}), *({CLOCK}),(?:[^,]*,){{6}}(.*)", re.IGNORECASE
)
_ASIDE = re.compile(r"(NOTE|STYLE|REGION)(\s|$)")
_VOICE = re.compile(r"<v(?:\.[\w.-]+)? ([^<>]+)>")
_STYLING = re.compile(
    rf"</?(?:[bcisuv]|ruby|rt)(?:\.[\w.-]+)?>|</?(?:font|lang)\b[^<>]*>|<{CLOCK}>|\{{\\[^{{}}]*\}}",
    re.IGNORECASE,
)
_BREAK = re.compile(r"<br ?/?>|\[br\]", re.IGNORECASE)
_ENTITY = re.compile(r"&#?\w{1,32};")
_DRAWING = re.compile(r"\{[^{}]*\\p[1-9]")
_ROLL_SECONDS = 0.05

_Shown = tuple[float, float, list[str]]
"""The start, the end and the lines of what is on the screen."""


def read_subtitles(path: Path) -> Transcript:
    checked_version(path, _MAX_BYTES)
    # Files that were joined together have a byte order mark at each seam.
    text = read_text(path, _MAX_BYTES).text.replace("\ufeff", "")
    lines = [line.strip() for line in text.split("\n")]
    shown = list(_dialogue(lines)) or list(_blocks(lines, path.name))
    cues = tuple(_without_repeats(sorted(shown, key=lambda each: each[0])))
    if not cues:
        raise ToolError(
            f"{path.name} holds no subtitles: no text follows a line like "
            "00:00:01,000 --> 00:00:04,000."
        )
    return Transcript(cues=cues, notes=("Read from subtitles.",))


def _dialogue(lines: Sequence[str]) -> Iterator[_Shown]:
    for line in lines:
        if (event := _DIALOGUE.fullmatch(line)) and not _DRAWING.search(event[3]):
            text = re.split(r"\\[Nn]", event[3].replace(r"\h", " "))
            yield seconds_of(event[1]), seconds_of(event[2]), _spoken(text)


def _blocks(lines: Sequence[str], name: str) -> Iterator[_Shown]:
    heads = []
    for number, line in enumerate(lines):
        if times := _TIMES.fullmatch(line):
            heads.append((number, seconds_of(times[1]), seconds_of(times[2])))
        elif _BROKEN_TIMES.fullmatch(line):
            raise ToolError(
                f"Line {number + 1} of {name} has times that cannot be read: {line[:60]!r}. "
                "Write them like 00:00:01,000 --> 00:00:04,000."
            )
    is_vtt = next(filter(None, lines), "").upper().startswith("WEBVTT")
    for (at, start, end), (following, *_) in pairwise([*heads, (len(lines), 0, 0)]):
        body = list(lines[at + 1 : following])
        if following < len(lines):
            body = _without_label(body, lines[at - 1], is_vtt)
        yield start, end, _spoken(_without_asides(body) if is_vtt else body)


def _without_label(body: list[str], own_label: str, is_vtt: bool) -> list[str]:
    """Takes off the number or name of the next cue, though not a number that was spoken."""
    if is_vtt and len(body) > 1 and not body[-2]:
        return body[:-1]
    filled = [line for line in body if line]
    if filled and filled[-1].isdecimal():
        stands_apart = len(filled) > 1 and body[-2:] == ["", filled[-1]]
        if stands_apart or (body[-1] and own_label.isdecimal()) or _is_spaced(body):
            return filled[:-1]
    return body


def _is_spaced(body: list[str]) -> bool:
    """Doubled line endings put a blank line after every line, the next cue's number too."""
    return len(body) > 3 and not (body[0] or body[-1] or body[-3] or body[-4])


def _without_asides(body: list[str]) -> list[str]:
    pairs = takewhile(lambda pair: pair[0] or not _ASIDE.match(pair[1]), pairwise(["-", *body]))
    return [line for _, line in pairs]


def _spoken(lines: Sequence[str]) -> list[str]:
    texts = (_STYLING.sub("", _BREAK.sub(" ", _VOICE.sub(r"\1: ", line))) for line in lines)
    plain = (_ENTITY.sub(lambda entity: html.unescape(entity[0]), text) for text in texts)
    return [line for text in plain if (line := " ".join(text.split()))]


def _without_repeats(shown: Sequence[_Shown]) -> Iterator[Cue]:
    """Rolling captions show each line again, above the next."""
    last_line, last_end = "", 0.0
    for start, end, lines in shown:
        rolls = start - last_end < _ROLL_SECONDS and lines[:1] == [last_line]
        # The same single line, shown for long enough to read, was said twice.
        is_echo = rolls and (len(lines) > 1 or end - last_end < _ROLL_SECONDS)
        if new := lines[is_echo:]:
            yield Cue(start=start, end=max(start, end), text=" ".join(new))
        last_line, last_end = lines[-1] if lines else "", end
