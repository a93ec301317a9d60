"""Numbering a session's events and handing them to everyone who watches."""

from collections import deque
from collections.abc import Callable

from stilts.core.events import Emit, Event


class EventBus:
    def __init__(self) -> None:
        self.common: dict[str, str] = {}
        """Fields that are stamped on every event: the session's, and those of the current run."""
        self._sinks: list[Emit] = []
        self._undelivered: deque[Event] = deque()
        self._seq = 0

    def subscribe(self, sink: Emit) -> Callable[[], None]:
        """Call `sink` with each later event. Returns the function that stops this."""
        self._sinks.append(sink)
        return lambda: self._sinks.remove(sink)

    def emit(self, event: Event) -> None:
        self._seq += 1
        self._undelivered.append(event.model_copy(update={**self.common, "seq": self._seq}))
        if len(self._undelivered) > 1:
            return  # A sink caused this event: the others must see the earlier one first.
        try:
            while self._undelivered:
                for sink in tuple(self._sinks):
                    sink(self._undelivered[0])
                self._undelivered.popleft()
        finally:
            self._undelivered.clear()
