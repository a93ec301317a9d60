"""A log as people read it: a row of turns, each a prompt and all that came of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal

from pydantic import Field

from stilts.core.events import RunStatus, ToolStatus, Wire, WireUsage
from stilts.core.messages import Message
from stilts.store.log import Attachment, Body, Entry, Evidence, Log, Reset, RunEnd

_ENDINGS = ("[Interrupted.]", "[Not completed.]")
_COMPACTED = "The conversation up to here was shortened for the model."


class Block(Wire):
    kind: Literal["text", "thinking", "call", "note"]
    text: str = Field(default="", description="Of a call, its result.")
    html: str = Field(default="", description="The text, rendered from Markdown.")
    seconds: float | None = None
    tool: str = ""
    arguments: dict[str, Any] = Field(default_factory=dict)
    status: ToolStatus = "done"


class Turn(Wire):
    id: int
    prompt: str = ""
    attachments: tuple[str, ...] = ()
    blocks: tuple[Block, ...] = ()
    status: RunStatus | Literal["running", ""] = ""
    error: str = ""
    notices: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    usage: WireUsage | None = None
    seconds: float = 0
    tokens_per_second: float = 0
    can_undo: bool = False
    is_undone: bool = False
    can_force: bool = Field(default=False, description="`/continue` would send it all the same.")
    versions: tuple[int, ...] = Field(default=(), description="It and the turns in its place.")


@dataclass
class Span:
    """A turn's entries. It opens with the prompt, or with the end of a run that kept none."""

    attached: list[Entry]
    entries: list[Entry] = field(default_factory=list)

    @property
    def id(self) -> int:
        return self.entries[0].id

    @property
    def end(self) -> RunEnd | None:
        last = self.entries[-1].body
        return last if isinstance(last, RunEnd) else None

    def turn(self, thinking_seconds: Sequence[float] = ()) -> Turn:
        bodies, end = [entry.body for entry in self.entries], self.end
        durations = iter(end.thinking_seconds if end else thinking_seconds)
        turn = Turn(
            id=self.id,
            prompt=bodies[0].text if isinstance(bodies[0], Message) else "",
            attachments=tuple(e.body.name for e in self.attached if isinstance(e.body, Attachment)),
            blocks=tuple(
                block
                for body, following in pairwise([*bodies, None])
                for block in _blocks(body, following, durations)
            ),
        )
        return turn.model_copy(update=_ending(end)) if end else turn


def spans(log: Log) -> list[Span]:
    """Since the conversation was last cleared. What commands did between turns is left out."""
    found: list[Span] = []
    attached: list[Entry] = []
    for entry in log.entries:
        is_open = bool(found) and not found[-1].end
        match entry.body:
            case Reset(why="clear" | "wipe"):
                found, attached = [], []
            case Attachment(kept=kept) if kept:
                attached.append(entry)
            case Message(role="user", from_harness=False):
                found.append(Span(attached, [entry]))
                attached = []
            case _ if is_open:
                found[-1].entries.append(entry)
            case RunEnd():
                found.append(Span([], [entry]))
    return found


def turns_of(log: Log) -> list[Turn]:
    return [span.turn() for span in spans(log)]


def _blocks(
    body: Body | None, following: Body | None, durations: Iterator[float]
) -> Iterator[Block]:
    match body:
        case Message(role="assistant"):
            if body.thinking:
                yield Block(kind="thinking", text=body.thinking, seconds=next(durations, None))
            if text := _shown(body, following):
                yield Block(kind="text", text=text)
        case Evidence(call=call, status=status, text=text):
            yield Block(
                kind="call", tool=call.name, arguments=call.arguments, status=status, text=text
            )
        case Reset():
            yield Block(kind="note", text=_COMPACTED)


def _shown(reply: Message, following: Body | None) -> str:
    """Without what was written into it for the model's sake."""
    text = reply.text
    match following:
        case Message(role="user", from_harness=True) if not reply.calls:
            return ""  # It was sent back.
        case RunEnd(status=status, error=error) if status != "done":
            for ending in (*_ENDINGS, error):
                text = text.removesuffix(ending)
            return text.rstrip()
    return text


def _ending(end: RunEnd) -> dict[str, object]:
    same = ("status", "error", "notices", "sources", "changed", "checks", "seconds")
    return {name: getattr(end, name) for name in same} | {
        "usage": WireUsage.of(end.usage),
        "tokens_per_second": end.tokens_per_second,
        "can_force": bool(end.held),
    }
