"""What a run's events show and its messages do not."""

import time
from dataclasses import dataclass, field

from stilts.core.events import Event, Notice, ThinkingStreamed


@dataclass
class Tally:
    """An event sink."""

    notices: list[str] = field(default_factory=list)
    thinking_seconds: list[float] = field(default_factory=list)
    """Of each stretch of thinking."""
    _began: float = field(default_factory=time.monotonic)
    _thinking_since: float | None = None

    def __call__(self, event: Event) -> None:
        if isinstance(event, Notice):
            self.notices.append(event.content)
        if not isinstance(event, ThinkingStreamed):
            self._thinking_since = None
        elif self._thinking_since is None:
            self._thinking_since = time.monotonic()
            self.thinking_seconds.append(0)
        else:
            self.thinking_seconds[-1] = time.monotonic() - self._thinking_since

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began
