"""Stopping a reply in mid-stream: it repeats itself, thinks too long, or outlasts the run."""

from dataclasses import dataclass
from typing import Literal

from stilts.agent.guards.repetition import without_repeats
from stilts.agent.run import Draft, Run
from stilts.core.model import CHARS_PER_TOKEN

_CHECK_EVERY_CHARS = 64
_THINKING_SLACK = 1.25  # A server that enforces the budget itself does it better: let it go first.


@dataclass
class StoppedError(Exception):
    """Holds what is worth keeping of the reply."""

    why: Literal["repeating", "overthinking", "late"]
    text: str = ""
    thinking: str = ""


class StreamGuard:
    """A `Watch` for one reply."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._checked_chars = 0
        # A reply that starts after the deadline is the closing answer, and may finish.
        self._has_deadline = not run.out_of_time

    def __call__(self, draft: Draft) -> None:
        settings = self._run.settings
        if self._has_deadline and self._run.out_of_time:
            raise StoppedError("late", draft.text, draft.thinking)
        most_thinking = settings.thinking_tokens * CHARS_PER_TOKEN * _THINKING_SLACK
        if not draft.text and len(draft.thinking) > most_thinking:
            raise StoppedError("overthinking", thinking=draft.thinking)
        chars = len(draft.text) + len(draft.thinking)
        if chars - self._checked_chars < _CHECK_EVERY_CHARS or not settings.uses("repetition"):
            return
        self._checked_chars = chars
        if kept := without_repeats(draft.text):
            raise StoppedError("repeating", kept, draft.thinking)
        if kept := without_repeats(draft.thinking):
            raise StoppedError("overthinking", thinking=kept)
