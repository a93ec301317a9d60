"""Turning a model's raw output into deltas, and at the end into a message."""

from collections.abc import Iterable, Sequence

from stilts.core.messages import Message, ToolCall
from stilts.core.model import (
    BadCall,
    CallDelta,
    Delta,
    Request,
    Retraction,
    TextDelta,
    ThinkingDelta,
)
from stilts.models.dialects.blocks import Block
from stilts.models.dialects.checking import Menu, Outcome, truncated
from stilts.models.dialects.scanner import Kind, Mode, Piece, Scanner, Thought


class _Shown:
    """Text as it is streamed. White space is held until something follows it."""

    def __init__(self, delta: type[TextDelta | ThinkingDelta], *, strip: bool = True) -> None:
        self.parts: list[str] = []
        self._delta = delta
        self._strip = strip
        self._gap: list[str] = []

    def add(self, text: str) -> list[Delta]:
        body = text.rstrip() if self._strip else text
        if not body:
            self._gap.append(text)
            return []
        shown = "".join((*self._gap, body))
        self._gap = [text[len(body) :]]
        self.parts.append(shown.lstrip() if self._strip and not self.parts else shown)
        return [self._delta(self.parts[-1])]


class Reader:
    """Reads one reply."""

    def __init__(
        self, request: Request, *, opens_thinking: bool = False, thinks: bool = False
    ) -> None:
        """`opens_thinking`: the template leaves a think block open for the model.

        `thinks`: the server removes such blocks, but hands on the newlines that follow them.
        """
        self._after_thought = thinks and not request.prefill
        self.opens_thinking = opens_thinking
        self._mode: Mode = "verbatim" if request.verbatim else "answer"
        self._menu = Menu(() if request.verbatim else request.tools)
        constrained = request.prefill or request.choices or request.schema
        self._presuming = opens_thinking and request.think != "off" and not constrained
        thought: Thought = "open" if self._presuming else "over" if request.prefill else "unseen"
        self._answer = Scanner(self._menu, self._mode, thought)
        self._text = _Shown(TextDelta, strip=not request.verbatim)
        self._raw: list[str] = []
        self._said: list[str] = []
        self._outcomes: list[Outcome] = []
        self._begin_thinking()

    @property
    def ran_on(self) -> bool:
        """The model has begun to invent a call's result, so the rest is worthless."""
        return self._answer.ran_on

    def feed(self, text: str) -> list[Delta]:
        if self._after_thought:
            text = text.lstrip("\n")
            self._after_thought = not text
        if self._presuming:
            self._raw.append(text)
        deltas = self._take(self._answer.feed(text))
        return deltas or ([CallDelta(text)] if self._answer.in_call else [])

    def feed_thinking(self, text: str) -> list[Delta]:
        """Thinking that the server has set apart."""
        self._presuming = self.opens_thinking = False
        self._answer.thought = "over"
        return self._think(text)

    def finish(
        self, native: Sequence[tuple[str, str]] = (), *, cut_off: bool = False
    ) -> list[Delta]:
        """`native` holds the name and arguments of each call that the server parsed."""
        deltas = self._take(self._answer.finish())
        if self._presuming and not cut_off:
            deltas += self._reread_as_answer()
        deltas += self._take_thoughts(self._thoughts.finish())
        if native and self._menu.names:
            self._outcomes = [self._menu.check_native(*call) for call in native]
            if cut_off:  # Some servers close the JSON of a call that they cut short.
                self._outcomes[-1] = truncated(self._menu.find(native[-1][0]))
        if self._text.parts or self._outcomes:
            return deltas + self._drop_drafts()
        self._outcomes = [outcome for block in self._drafts for outcome in block.outcomes or ()]
        return deltas

    def result(self) -> tuple[Message, tuple[BadCall, ...]]:
        message = Message.assistant(
            "".join(self._text.parts),
            thinking="".join(self._thinking.parts),
            calls=tuple(call for call in self._outcomes if isinstance(call, ToolCall)),
        )
        return message, tuple(call for call in self._outcomes if isinstance(call, BadCall))

    def _take(self, pieces: Iterable[Piece]) -> list[Delta]:
        deltas: list[Delta] = []
        for piece in pieces:
            match piece:
                case Block(raw, outcomes):
                    self._outcomes += outcomes or ()
                    self._said.append(raw)
                case (Kind.PROSE, text):
                    self._said.append(text)
                    deltas += self._text.add(text)
                case (Kind.THOUGHT, text):
                    deltas += self._think(text)
                case (Kind.THOUGHT_END, _):
                    self._presuming = False
                    deltas += self._end_thought()
                case (Kind.LONE_THOUGHT_END, _):
                    deltas += self._reread_as_thinking()
        return deltas

    def _reread_as_thinking(self) -> list[Delta]:
        deltas: list[Delta] = [Retraction()] if self._text.parts else []
        said = "".join(self._said)
        self.opens_thinking = self.opens_thinking or bool(said.strip())
        self._text, self._outcomes = _Shown(TextDelta), []
        return deltas + self._think(said) + self._end_thought()

    def _reread_as_answer(self) -> list[Delta]:
        """The thinking that we presumed never ended, so there was none."""
        self._presuming = self.opens_thinking = False
        self._answer = Scanner(self._menu, self._mode)
        self._begin_thinking()
        return self._take(self._answer.feed("".join(self._raw)) + self._answer.finish())

    def _begin_thinking(self) -> None:
        self._thinking = _Shown(ThinkingDelta)
        self._thoughts = Scanner(self._menu, "thinking", "over")
        self._drafts: list[Block] = []

    def _think(self, text: str) -> list[Delta]:
        deltas = self._take_thoughts(self._thoughts.feed(text))
        return deltas or ([CallDelta(text)] if self._thoughts.in_call else [])

    def _end_thought(self) -> list[Delta]:
        pieces = self._thoughts.finish()
        self._thoughts = Scanner(self._menu, "thinking", "over")
        return self._take_thoughts(pieces)

    def _take_thoughts(self, pieces: Iterable[Piece]) -> list[Delta]:
        """A call in the thinking is held back: it counts only if nothing comes after it."""
        deltas: list[Delta] = []
        for piece in pieces:
            if isinstance(piece, Block):
                self._drafts.append(piece)
                continue
            if piece[1].strip():
                deltas += self._drop_drafts()
            if self._drafts:
                self._drafts.append(Block(piece[1], None))
            else:
                deltas += self._thinking.add(piece[1])
        return deltas

    def _drop_drafts(self) -> list[Delta]:
        drafts, self._drafts = self._drafts, []
        return self._thinking.add("".join(block.raw for block in drafts))
