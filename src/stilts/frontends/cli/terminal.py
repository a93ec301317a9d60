"""Drawing progress on stderr, and keeping foreign text from driving the terminal."""

import re
import sys
import time
from typing import TYPE_CHECKING, Self

import click

if TYPE_CHECKING:
    from rich.live import Live

    from stilts.core.events import Event, Progress

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LOGGED_EVERY_SECONDS = 5


def plain(text: str) -> str:
    """The text with its control characters spelled out, so that a terminal only shows them."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


class Status:
    """Lasting lines, and under them one passing display that is erased when work ends.

    Where stderr is no terminal, the passing display becomes a line every few seconds.
    """

    def __init__(self) -> None:
        self.on_terminal = sys.stderr.isatty()
        self._live: Live | None = None
        self._logged_at = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def show(self, event: "Event") -> None:
        from stilts.core.events import Notice, Progress

        if isinstance(event, Notice):
            self.line(event.content)
        elif isinstance(event, Progress):
            self.passing(describe(event))

    def line(self, text: str, colour: str | None = None) -> None:
        self.clear()
        click.secho(plain(text), err=True, fg=colour, dim=colour is None)

    def passing(self, text: str) -> None:
        if self.on_terminal:
            self._draw(plain(text))
        elif time.monotonic() - self._logged_at >= _LOGGED_EVERY_SECONDS:
            self._logged_at = time.monotonic()
            self.line(text)

    def clear(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def _draw(self, text: str) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.text import Text

        if not self._live:
            self._live = Live(console=Console(stderr=True), transient=True, refresh_per_second=8)
            self._live.start()
        width, height = self._live.console.size
        tail = text[-width * height // 3 :].split("\n")[-height // 2 :]
        self._live.update(Text("\n".join(tail), style="dim"))


def describe(progress: "Progress") -> str:
    if not progress.total:
        return progress.content
    amount = f"{progress.done:,} of {progress.total:,}"
    if progress.unit == "bytes":
        amount = f"{progress.done / 1e6:,.0f} of {progress.total / 1e6:,.0f} MB"
    return f"{progress.content}: {progress.done / progress.total:.0%} ({amount})"
