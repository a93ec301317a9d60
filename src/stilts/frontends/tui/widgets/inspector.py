"""A dashboard over sections that show what the session holds."""

from collections import deque
from collections.abc import Awaitable, Callable

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical

from stilts.core import events
from stilts.core.errors import StiltsError
from stilts.frontends.tui.drawing.blocks import Fold
from stilts.frontends.tui.link import PACED, Link
from stilts.frontends.tui.widgets.dashboard import Dashboard
from stilts.frontends.tui.widgets.pane import Pane

_KEPT_EVENTS = 50


class Inspector(Vertical):
    def __init__(self, link: Link) -> None:
        super().__init__()
        self.display = False
        self._link = link
        self._agents: dict[str, tuple[str, str]] = {}
        self._events: deque[str] = deque(maxlen=_KEPT_EVENTS)
        self._is_reading = False
        self._sources: dict[str, str | Callable[[], Awaitable[str]]] = {
            "State": "/state",
            "Plan": "/plan",
            "Evidence": "/evidence",
            "Notes": "/notes",
            "Memory": "/recall",
            "Checkpoints": "/checkpoints",
            "Child agents": self._list_agents,
            "Background tasks": "/tasks",
            "Metrics": "/metrics",
            "Runtime and GPU": link.machine,
            "Events": self._list_events,
        }
        self._sections = {name: Fold(Text(name, "bold"), spaced=False) for name in self._sources}
        self._sections["State"].set_open(True)
        self.dashboard, self.pane = Dashboard(), Pane(*self._sections.values())

    def compose(self) -> ComposeResult:
        yield from (self.dashboard, self.pane)

    def take(self, event: events.Event) -> None:
        match event:
            case events.SessionOpened():
                self._agents.clear()
                self._events.clear()
            case events.AgentStarted(agent=agent, content=task):
                self._agents[agent] = "running", task
            case events.AgentFinished(agent=agent, status=status) if agent in self._agents:
                self._agents[agent] = status, self._agents[agent][1]
        if not isinstance(event, PACED):
            self._events.appendleft(f"{event.seq} {event.type} {getattr(event, 'tool_name', '')}")

    def poll(self) -> None:
        """Read the open sections again, unless the last reading is still under way."""
        if self.display and not self._is_reading:
            self._is_reading = True
            self.run_worker(self._read())

    def on_pane_opened(self) -> None:
        self.run_worker(self._read())

    async def _read(self) -> None:
        try:
            for name, section in self._sections.items():
                if section.is_open:
                    section.write(await self._text_of(self._sources[name]))
                    self.pane.redraw()
        finally:
            self._is_reading = False

    async def _text_of(self, source: str | Callable[[], Awaitable[str]]) -> str:
        try:
            return await (self._link.look(source) if isinstance(source, str) else source())
        except (StiltsError, OSError) as error:
            return f"Error: {error}"

    async def _list_agents(self) -> str:
        lines = (f"{name}, {state}: {task}" for name, (state, task) in self._agents.items())
        return "\n".join(lines) or "No child agent has run."

    async def _list_events(self) -> str:
        return "\n".join(self._events)
