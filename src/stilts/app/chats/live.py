"""The part of an open session that is not in its log: the reply so far, and how it is going."""

import time
from collections.abc import Callable

from pydantic import Field

from stilts.agent.tally import Tally
from stilts.app.chats.turns import Block, Turn
from stilts.app.hub import Hosted
from stilts.core import events
from stilts.core.events import Event, Wire

_MOST_ASIDES = 5
_WORKING = ("Working", 0, 0)


class Readout(Wire):
    phase: str
    done: int = 0
    total: int = Field(default=0, description="Of the phase's work; 0 where it is not known.")
    tokens: int = Field(default=0, description="Pieces streamed, each about a token.")
    tokens_per_second: float = 0
    seconds: float = 0


class Aside(Wire):
    """What a command said, or anything else that came outside a run."""

    text: str
    failed: bool = False


class Live:
    """An event sink."""

    def __init__(self, hosted: Hosted, changed: Callable[[], None]) -> None:
        self.hosted = hosted
        self.asides: list[Aside] = []
        self.active = time.monotonic()
        self._changed = changed
        self._begin()
        for event in hosted.feed.latest():
            self._note_aside(event)
        hosted.session.events.subscribe(self)

    def __call__(self, event: Event) -> None:
        self.active = time.monotonic()
        self._drop_what_is_logged()
        if isinstance(event, events.RunStarted):
            # What came as the session opened, such as a warning, has not been read yet.
            self.asides = [] if self.hosted.feed.finished else self.asides
            self._begin()
        if event.run_id and not isinstance(event, events.CommandFinished):
            self.tally(event)
        else:
            self._note_aside(event)
        self._note_reply(event)
        self._note_phase(event)
        self._changed()

    @property
    def readout(self) -> Readout | None:
        if self.hosted.session.is_idle:
            return None
        phase, done, total = ("Waiting for you", 0, 0) if self.hosted.feed.waiting else self._phase
        return Readout(
            phase=phase,
            done=done,
            total=total,
            tokens=self._tokens,
            tokens_per_second=self._timed / self._writing_seconds if self._timed > 2 else 0,
            seconds=self.tally.seconds if self.hosted.feed.run else 0,
        )

    def continued(self, logged: Turn) -> Turn:
        """The running turn, from as much of it as the log has."""
        self._drop_what_is_logged()
        blocks = list(logged.blocks)
        if self._thinking:
            seconds = self.tally.thinking_seconds[-1]
            blocks.append(Block(kind="thinking", text=self._thinking, seconds=seconds))
        if self._text:
            blocks.append(Block(kind="text", text=self._text))
        blocks += self._calls.values()
        return logged.model_copy(
            update={"status": "running", "blocks": (*blocks,), "notices": (*self.tally.notices,)}
        )

    def _begin(self) -> None:
        self.tally = Tally()
        self._phase = _WORKING
        self._text = self._thinking = ""
        self._calls: dict[str, Block] = {}
        self._logged = len(self.hosted.session.log.transcript)
        self._tokens = self._timed = 0
        self._writing_seconds = 0.0
        self._last_piece: float | None = None

    def _drop_what_is_logged(self) -> None:
        if (logged := len(self.hosted.session.log.transcript)) != self._logged:
            self._logged, self._text, self._thinking = logged, "", ""

    def _note_reply(self, event: Event) -> None:
        match event:
            case events.MessageDelta(content=text):
                self._text += text
            case events.ThinkingStreamed(thinking=text):
                self._thinking += text
            case events.MessageRetracted(content=text):
                self._text = self._text.removesuffix(text)
            case events.ToolStarted(tool_call_id=key, tool_name=tool, args=args):
                self._calls[key] = Block(kind="call", tool=tool, arguments=args, status="running")
            case events.ToolFinished(tool_call_id=key):
                self._calls.pop(key, None)
        last, self._last_piece = self._last_piece, None
        if isinstance(event, events.MessageDelta | events.ThinkingStreamed):
            self._tokens += 1
            self._last_piece = time.perf_counter()
            if last:
                self._timed += 1
                self._writing_seconds += self._last_piece - last

    def _note_phase(self, event: Event) -> None:
        match event:
            case events.PrefillProgress(processed=done, total=total):
                self._phase = ("Reading the prompt", done, total) if done < total else _WORKING
            case events.Progress(content=text, done=done, total=total):
                self._phase = (text, done, total)
            case events.ThinkingStreamed():
                self._phase = ("Thinking", 0, 0)
            case events.MessageDelta():
                self._phase = ("Writing", 0, 0)
            case events.ToolStarted(tool_name=tool):
                self._phase = (f"Running {tool}", 0, 0)
            case events.CompactionStarted():
                self._phase = ("Shortening the conversation", 0, 0)
            case events.ToolFinished() | events.Compacted() | events.ModelSelected():
                self._phase = _WORKING
            case events.RunFinished() | events.CommandFinished(run_id=""):
                self._begin()

    def _note_aside(self, event: Event) -> None:
        match event:
            case events.CommandFinished(content=text, status=status) if text:
                self.asides.append(Aside(text=text, failed=status == "failed"))
            case events.Notice(content=text):
                self.asides.append(Aside(text=text))
            case events.Failure(error=text):
                self.asides.append(Aside(text=text, failed=True))
        del self.asides[:-_MOST_ASIDES]
