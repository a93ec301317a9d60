"""Writing a session's events down as the blocks of its transcript."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from rich.text import Text

from stilts.core import events
from stilts.frontends.tui.drawing.blocks import Answer, Block, Call, Fold, Said, Thought
from stilts.frontends.tui.drawing.text import is_diff, one_line

if TYPE_CHECKING:
    from stilts.app.chats.turns import Turn

_WELCOME = "/ lists the commands, @ names a file, and F1 shows every key."
_PLAN_ROWS, _RESULT_ROWS = 12, 3


class Scribe:
    def __init__(self, blocks: list[Block], past: Callable[[], list["Turn"]]) -> None:
        self._blocks = blocks
        self._past = past
        self._answer: Answer | None = None
        self._thought: Thought | None = None
        self._calls: dict[tuple[str, str], Call] = {}

    def take(self, event: events.Event) -> None:
        match event:
            case events.SessionOpened():
                self._open(event)
            case events.RunStarted(content=text) | events.Steered(content=text):
                self._close_the_reply()
                self._add(Said(text))
            case events.ThinkingStreamed() | events.MessageDelta() | events.MessageRetracted():
                self._stream(event)
            case events.ToolEvent():
                self._call(event)
            case events.RunFinished():
                self._finish(event)
            case _ if block := _aside(event):
                self._add(block)

    def _add(self, block: Block) -> None:
        last = self._blocks[-1] if self._blocks else None
        if isinstance(block, Call) and isinstance(last, Call):
            block.spaced = False
        self._blocks.append(block)

    def _open(self, opened: events.SessionOpened) -> None:
        self._close_the_reply()
        self._blocks[:] = [
            Block(f"Stilts, in {_from_home(opened.working_dir)}", "bold", spaced=False),
            Block(_WELCOME, "dim", spaced=False),
        ]
        self._calls.clear()
        for turn in self._past():
            self._recall(turn)

    def _recall(self, turn: "Turn") -> None:
        """From the record. What the model is sent also holds the answers that were withdrawn."""
        if turn.prompt:
            self._add(Said(turn.prompt))
        for part in turn.blocks:
            match part.kind:
                case "thinking":
                    self._add(Thought(part.text))
                case "text":
                    self._add(Answer(part.text))
                case "note":
                    self._add(Block(part.text, "dim"))
                case "call":
                    self._add(call := Call(part.tool, part.arguments))
                    call.report(part.status, part.text, part.text * is_diff(part.text))
        if turn.error:
            self._add(Block(f"Error: {turn.error}", "red"))
        self._sum_up(turn)

    def _stream(self, event: events.Event) -> None:
        match event:
            case events.ThinkingStreamed(thinking=more):
                if not self._thought:
                    self._thought = Thought(is_growing=True)
                    self._add(self._thought)
                self._thought.write(self._thought.text + more)
            case events.MessageDelta(content=more):
                self._close_the_thought()
                if not self._answer:
                    self._answer = Answer(is_growing=True)
                    self._add(self._answer)
                self._answer.write(self._answer.text + more)
            case events.MessageRetracted(content=unsaid) if self._answer:
                self._answer.write(self._answer.text.rstrip().removesuffix(unsaid.strip()).strip())
                self._close_the_reply()

    def _call(self, event: events.ToolEvent) -> None:
        self._close_the_reply()
        key = event.agent, event.tool_call_id
        if not (call := self._calls.pop(key, None)):
            self._add(call := Call(event.tool_name, event.args, event.agent))
        if isinstance(event, events.ToolFinished):
            call.report(event.tool_status, event.content, (event.details or {}).get("diff", ""))
        else:
            self._calls[key] = call

    def _finish(self, finished: events.RunFinished) -> None:
        if finished.content and self._answer:
            self._answer.write(finished.content)
        elif finished.content:
            self._add(Answer(finished.content))
        self._close_the_reply()
        self._sum_up(finished, " (ctrl+g shows, /undo restores)")
        if finished.status == "failed":
            self._add(Block("F5 sends the prompt again.", "dim", spaced=False))

    def _sum_up(self, end: "events.RunFinished | Turn", of_changes: str = "") -> None:
        record = [
            *[f"Sources: {', '.join(end.sources)}"] * bool(end.sources),
            *[f"Changed: {', '.join(end.changed)}{of_changes}"] * bool(end.changed),
            *(f"Check: {check}" for check in end.checks),
        ]
        if record:
            self._add(Block("\n".join(record), "cyan"))
        if end.status == "canceled":
            self._add(Block("Interrupted.", "yellow"))

    def _close_the_thought(self) -> None:
        if self._thought:
            self._thought.finish()
        self._thought = None

    def _close_the_reply(self) -> None:
        self._close_the_thought()
        if self._answer:
            self._answer.finish()
        self._answer = None


def _from_home(folder: str) -> Path:
    path, home = Path(folder), Path.home()
    return "~" / path.relative_to(home) if path.is_relative_to(home) else path


def _aside(event: events.Event) -> Block | None:
    match event:
        case events.Failure(error=text) | events.CommandFinished(status="failed", content=text):
            return Block(text and f"Error: {text}", "red")
        case events.CommandFinished(status=status, content=text):
            return Block(text or "Interrupted." * (status == "canceled"))
        case events.Notice(content=text) | events.BackgroundTasks(content=text):
            return Block(text, "dim")
        case events.CacheMiss(content=text, cached=cached, total=total):
            return Block(f"Cache miss: {text} ({cached:,} of {total:,} tokens kept)", "dim")
        case events.ApprovalReviewed(review=review):
            title = f"Review by {review.model}: {review.outcome}, {review.risk} risk"
            return Fold(one_line(title, "magenta"), review.rationale, preview=1, spaced=False)
        case events.PlanUpdated(content=text) if text:
            return Fold(Text("Plan", "bold"), text, preview=_PLAN_ROWS)
        case events.Compacted(content=text, tokens=tokens):
            return Fold(Text(f"Compacted to about {tokens:,} tokens", "dim"), text, "dim")
        case events.AgentStarted(agent=agent, content=text):
            return Fold(one_line(f"{agent} started", "magenta"), text, preview=1)
        case events.AgentFinished(agent=agent, status=status, content=text):
            return Fold(one_line(f"{agent}: {status}", "magenta"), text, preview=_RESULT_ROWS)
    return None
