"""Reading text that has not all arrived.

A parser is a generator that yields whenever it needs more text. It cannot see where the stream
was split, so its result cannot depend on that, and it never goes over old text again.
"""

import re
from collections.abc import Callable, Generator
from typing import TypeVar

T = TypeVar("T")
Parse = Generator[None, None, T]

_SPACE = re.compile(r"\s*")


class Markers:
    """Strings to look for. Where two start at the same place, the longer wins."""

    def __init__(self, *markers: str) -> None:
        self._longest_first = sorted(markers, key=len, reverse=True)
        self._unfinished = {m[:end] for m in markers for end in range(1, len(m))}
        self._initials = re.compile(f"[{re.escape(''.join({m[0] for m in markers}))}]")

    def find(self, text: str, start: int, *, final: bool) -> tuple[int, str]:
        """The first marker and its place; or no marker, and the place where one may be starting."""
        for initial in self._initials.finditer(text, start):
            at = initial.start()
            if not final and text[at : at + len(self._longest_first[0])] in self._unfinished:
                return at, ""
            for marker in self._longest_first:
                if text.startswith(marker, at):
                    return at, marker
        return len(text), ""


class Cursor:
    def __init__(self) -> None:
        self.ended = False
        self._text = ""
        self._at = 0
        self._recording: list[str] | None = None

    def feed(self, text: str) -> None:
        self._text, self._at = self._text[self._at :] + text, 0

    def record(self) -> None:
        """Keep what is read from here on, for `recorded`."""
        self._recording = []

    def recorded(self) -> str:
        text, self._recording = "".join(self._recording or ()), None
        return text

    def unread(self, text: str) -> None:
        """Step back over `text`, which is what was last read."""
        if len(text) <= self._at:
            self._at -= len(text)
        else:
            self._text, self._at = text + self._text[self._at :], 0
        excess = len(text)
        while self._recording and excess > 0:
            last = self._recording.pop()
            self._recording += filter(None, [last[:-excess]])
            excess -= len(last)

    def peek(self, count: int = 1) -> Parse[str]:
        """The next characters: fewer only at the end."""
        while len(self._text) - self._at < count and not self.ended:
            yield
        return self._text[self._at : self._at + count]

    def ahead(self, pattern: re.Pattern[str], limit: int) -> Parse[re.Match[str] | None]:
        """Match within the next `limit` characters, by a pattern that more text cannot alter."""
        while True:
            window = self._text[self._at : self._at + limit]
            if (match := pattern.match(window)) or self.ended or len(window) == limit:
                return match
            yield

    def sees(self, *options: str) -> Parse[str]:
        """The first of the options that comes next, or nothing."""
        for option in options:
            while option.startswith(start := self._text[self._at : self._at + len(option)]):
                if start == option:
                    return option
                if self.ended:
                    break
                yield
        return ""

    def take(self, *options: str) -> Parse[str]:
        return self.advance(len((yield from self.sees(*options))))

    def run(self, characters: re.Pattern[str]) -> Parse[str]:
        """Read while a pattern of the form `[...]*` matches."""
        parts = []
        while match := characters.match(self._text, self._at):
            parts.append(self.advance(len(match[0])))
            if self._at < len(self._text) or self.ended:
                break
            yield
        return "".join(parts)

    def space(self) -> Parse[str]:
        return self.run(_SPACE)

    def pour(self, markers: Markers, sink: Callable[[str], None]) -> Parse[str]:
        """Hand over text as it arrives, then read and return the first marker (none at the end)."""
        while True:
            at, marker = markers.find(self._text, self._at, final=self.ended)
            if at > self._at:
                sink(self.advance(at - self._at))
            if marker or self.ended:
                return self.advance(len(marker))
            yield

    def until(self, markers: Markers) -> Parse[tuple[str, str]]:
        """Read through the first marker. Gives the text before it, and the marker."""
        parts: list[str] = []
        marker = yield from self.pour(markers, parts.append)
        return "".join(parts), marker

    def rest(self) -> str:
        """Read all that has arrived."""
        return self.advance(len(self._text))

    def advance(self, count: int) -> str:
        text = self._text[self._at : self._at + count]
        self._at += len(text)
        if self._recording is not None:
            self._recording.append(text)
        return text
