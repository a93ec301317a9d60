"""How the session stands, as its events tell it."""

import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from stilts.core import events

if TYPE_CHECKING:
    from stilts.app.overview import Vitals

_ENOUGH_TO_TIME = 8


@dataclass
class Pulse:
    model: str = ""
    selected: events.ModelSelected | None = None
    vitals: "Vitals | None" = None
    doing: str = ""
    """Empty when nothing runs."""
    began: float = 0
    commands: list[str] = field(default_factory=list)
    """The slash commands that have yet to end."""
    prefill: events.PrefillProgress | None = None
    """The latest, which outlasts its run."""
    progress: events.PrefillProgress | events.Progress | None = None
    """The slow step that is under way."""
    speed: float = 0
    """Tokens a second."""
    steering: list[str] = field(default_factory=list)
    queued: list[str] = field(default_factory=list)
    _deltas: int = 0
    _first_delta_at: float = 0

    @property
    def place(self) -> str:
        if not (selected := self.selected):
            return "not loaded"
        where = " at ".join(filter(None, (selected.location, selected.destination)))
        return where + ", routed" * selected.routed

    def take(self, event: events.Event, at: float) -> None:
        """`at` is when it arrived, which may be well before it is drawn."""
        self.model = event.model or self.model
        match event:
            case events.SessionOpened():
                vars(self).update(vars(Pulse(event.model, commands=self.commands)))
            case events.ModelSelected():
                self.selected, self.progress = event, None
            case events.RunStarted(content=text):
                self.began = time.monotonic()
                self._do("Working")
                if text in self.queued:
                    self.queued.remove(text)
            case events.Steered():
                self.steering.clear()
            case events.RunFinished():
                self._do("")
                self.steering.clear()
            case events.CommandFinished() if not self.doing:
                self.progress = None
            case _:
                self._follow_the_work(event, at)

    def _follow_the_work(self, event: events.Event, at: float) -> None:
        match event:
            case events.PrefillProgress():
                self._do(self.doing and "Working")
                self.prefill = event
                self.progress = event if event.processed < event.total and self.doing else None
            case events.Progress():
                self.progress = None if 0 < event.total <= event.done else event
            case events.ThinkingStreamed() | events.MessageDelta():
                is_thought = isinstance(event, events.ThinkingStreamed)
                self.doing, self.progress = "Thinking" if is_thought else "Writing", None
                self._time_a_delta(at)
            case events.ToolStarted(tool_name=name) if self.doing:
                self._do(f"Running {name}")
            case events.ApprovalRequested() | events.QuestionAsked() | events.ConsentRequested():
                self._do(self.doing and "Waiting for you")
            case events.ApprovalDecided() | events.QuestionAnswered() | events.ConsentDecided():
                self._do(self.doing and "Working")
            case events.CompactionStarted() if self.doing:
                self._do("Compacting the conversation")
            case events.ToolFinished() | events.Compacted() | events.CompactionSkipped():
                self._do(self.doing and "Working")

    def _do(self, doing: str) -> None:
        self.doing, self.progress, self._deltas = doing, None, 0

    def _time_a_delta(self, at: float) -> None:
        """A server sends about one token in each. The run's end brings the true count."""
        if not self._deltas:
            self._first_delta_at = at
        elif self._deltas >= _ENOUGH_TO_TIME and at > self._first_delta_at:
            self.speed = self._deltas / (at - self._first_delta_at)
        self._deltas += 1
