"""Above the composer: what is being done, how far it is, and what waits its turn."""

import time

from rich.text import Text

from stilts.core.events import PrefillProgress, Progress
from stilts.frontends.cli.terminal import describe
from stilts.frontends.tui.drawing.text import bar, one_line
from stilts.frontends.tui.pulse import Pulse
from stilts.frontends.tui.widgets.lines import Lines

_BAR_CELLS, _MOST_WAITING = 12, 3
_HINT_SECONDS = 4


def progress_line(progress: Progress | PrefillProgress) -> Text:
    if isinstance(progress, Progress):
        done, total, words = progress.done, progress.total, describe(progress)
    else:
        done, total = progress.processed - progress.cached, progress.total - progress.cached
        words = f"Reading {max(done, 0):,} of {total:,} new tokens, {progress.cached:,} cached"
    return Text(" ").join(
        [bar(done / (total or 1), _BAR_CELLS, "cyan")] * bool(total) + [one_line(words)]
    )


class Activity(Lines):
    def __init__(self, pulse: Pulse) -> None:
        super().__init__(Text())
        self._pulse = pulse
        self._hint, self._hint_ends = "", 0.0

    def hint(self, text: str, seconds: float = _HINT_SECONDS) -> None:
        """A passing remark of the app's own."""
        self._hint, self._hint_ends = text, time.monotonic() + seconds
        self.redraw()

    def redraw(self) -> None:
        pulse = self._pulse
        waiting = [
            *(one_line(f"At the next step: {text}", "dim") for text in pulse.steering),
            *(one_line(f"Queued: {text}", "dim") for text in pulse.queued),
        ]
        if len(waiting) > _MOST_WAITING + 1:
            waiting[_MOST_WAITING:] = [Text(f"and {len(waiting) - _MOST_WAITING} more", "dim")]
        self.show(*waiting, self._headline())

    def _headline(self) -> Text:
        pulse, now = self._pulse, time.monotonic()
        if self._hint and now < self._hint_ends:
            return one_line(self._hint, "yellow")
        doing = pulse.doing or "".join(f"Running {each}" for each in pulse.commands[:1])
        line = progress_line(pulse.progress) if pulse.progress else one_line(doing, "cyan")
        if pulse.doing:
            line = line + Text(f" · {now - pulse.began:.0f} s · esc stops", "dim")
        return line
