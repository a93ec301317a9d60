"""Cutting a stream of text into prose, thinking and blocks of calls."""

import re
from enum import Enum, auto
from functools import partial
from typing import Literal

from stilts.models.dialects import blocks
from stilts.models.dialects.blocks import CLOSERS, END_TOKENS, RESULT_OPENERS, Block
from stilts.models.dialects.checking import Menu
from stilts.models.dialects.cursor import Cursor, Markers, Parse

_THOUGHTS = {"<think>": "</think>", "[THINK]": "[/THINK]", "<|channel>thought": "<channel|>"}
_HEADER_OPENERS = ("<|start|>", "<|channel|>")
_HEADER = re.compile(r"([^\n]*?)<\|message\|>|[^\n]*\n")
_RECIPIENT = re.compile(r"\bto=([^\s<]+)")
_CODE = ("`", "``", "```", "~~~")
_FENCE_TAIL = {"```": re.compile("`*"), "~~~": re.compile("~*")}
_SPAN_END = {ticks: re.compile(rf"[^\n]*?(?:({ticks})|\n)") for ticks in _CODE[:3]}
_NEXT_FENCE = re.compile(r"(?s).*?\n[ \t]*(?:```|~~~)[`~]*([^`~])")
_THOUGHT_ENDS = {end: Markers(end, *_CODE) for end in (*_THOUGHTS.values(), "<|end|>")}
_IN_ANSWER = Markers(
    *_CODE,
    *CLOSERS,
    *END_TOKENS,
    *RESULT_OPENERS,
    *_HEADER_OPENERS,
    *_THOUGHTS,
    *_THOUGHTS.values(),
)
_SENTENCE_ENDS = "\n.!?。"


class Kind(Enum):
    PROSE = auto()
    THOUGHT = auto()
    THOUGHT_END = auto()
    LONE_THOUGHT_END = auto()
    """The template opened the thinking, so all that came before was thought."""


Piece = tuple[Kind, str] | Block
Mode = Literal["answer", "verbatim", "thinking"]
Thought = Literal["unseen", "open", "over"]


class Scanner:
    def __init__(self, menu: Menu, mode: Mode, thought: Thought = "unseen") -> None:
        self.in_call = False
        self.ran_on = False
        self.thought = thought
        self._menu = menu
        self._mode = mode
        self._cursor = Cursor()
        self._pieces: list[Piece] = []
        self._called = False
        self._fence = ""
        self._last = "\n"
        self._parser = self._reply()

    def feed(self, text: str) -> list[Piece]:
        self._cursor.feed(text)
        next(self._parser, None)
        pieces, self._pieces = self._pieces, []
        return pieces

    def finish(self) -> list[Piece]:
        self._cursor.ended = True
        return self.feed("")

    def _reply(self) -> Parse[None]:
        cursor = self._cursor
        if self.thought != "over":
            gap = yield from cursor.space()
            opener = yield from cursor.take(*_THOUGHTS)
            if opener or self.thought == "open":
                yield from self._think(_THOUGHTS[opener or "<think>"])
            elif (yield from cursor.sees("to=functions.")):
                yield from self._header("")
            else:
                cursor.unread(gap)
        if self._mode == "verbatim":
            while (yield from cursor.peek()):
                self._prose(cursor.rest())
            return
        yield from self._begin_answer()
        while not self.ran_on and (marker := (yield from cursor.pour(_IN_ANSWER, self._prose))):
            yield from self._marker(marker)

    def _begin_answer(self) -> Parse[None]:
        self._fence, self._last = "", "\n"
        if self._menu.names:
            yield from self._cursor.space()
            yield from self._block(blocks.untagged(self._cursor, self._menu))

    def _marker(self, marker: str) -> Parse[None]:
        if marker in _CODE:
            yield from self._code(marker, Kind.PROSE)
        elif marker in _THOUGHTS.values():
            yield from self._thought_end(marker)
        elif self._fence:
            self._prose(marker)
        elif marker in RESULT_OPENERS and self._called and self._mode == "answer":
            self.ran_on = True
        elif marker in CLOSERS and self._menu.names:
            mid_sentence = self._last not in _SENTENCE_ENDS
            yield from self._block(
                blocks.tagged(self._cursor, self._menu, marker, mid_sentence=mid_sentence)
            )
        elif marker in _HEADER_OPENERS:
            yield from self._header(marker)
        elif marker in _THOUGHTS and self._last == "\n":
            yield from self._think(_THOUGHTS[marker])
        elif marker not in END_TOKENS or (yield from self._in_sentence()):
            self._prose(marker)

    def _block(self, reading: Parse[Block | None]) -> Parse[None]:
        self.in_call = True
        block = yield from reading
        self.in_call = False
        if block is None:
            return
        if block.outcomes is None:
            self._prose(block.raw)
        else:
            self._pieces.append(block)
            self._called, self._last = True, "\n"

    def _header(self, opener: str) -> Parse[None]:
        """gpt-oss starts each message with a header that names its channel and recipient."""
        header = yield from self._cursor.ahead(_HEADER, 200)
        if not header or header[1] is None:
            self._prose(opener)
            return
        self._cursor.advance(len(header[0]))
        if (recipient := _RECIPIENT.search(header[1])) and self._menu.names:
            yield from self._block(blocks.addressed(self._cursor, self._menu, recipient[1]))
        elif "analysis" in header[1]:
            yield from self._think("<|end|>")

    def _think(self, closer: str) -> Parse[None]:
        self.thought = "open"
        think = partial(self._emit, Kind.THOUGHT)
        while marker := (yield from self._cursor.pour(_THOUGHT_ENDS[closer], think)):
            if marker in _CODE:
                yield from self._code(marker, Kind.THOUGHT)
            elif (yield from self._in_fence()):
                think(marker)
            else:
                yield from self._end_thought(Kind.THOUGHT_END)
                return

    def _thought_end(self, marker: str) -> Parse[None]:
        if (yield from self._in_fence()) or (yield from self._in_sentence()):
            self._prose(marker)
        elif self.thought == "unseen":
            yield from self._end_thought(Kind.LONE_THOUGHT_END)
            yield from self._begin_answer()
        elif self._last != "\n":
            self._prose(marker)

    def _end_thought(self, kind: Kind) -> Parse[None]:
        self._pieces.append((kind, ""))
        self.thought, self._fence, self._last = "over", "", "\n"
        while (yield from self._cursor.take("\n")):
            pass

    def _code(self, ticks: str, kind: Kind) -> Parse[None]:
        """Pass over a code span, or note that a fence opens or closes."""
        starts_line = self._last == "\n"
        if ticks in _FENCE_TAIL:
            ticks += yield from self._cursor.run(_FENCE_TAIL[ticks])
        self._emit(kind, ticks)
        if self._fence:
            if ticks.startswith(self._fence) and (starts_line or (yield from self._ends_line())):
                self._fence = ""
        elif ticks[0] == "~":
            self._fence = ticks if starts_line else ""
        elif (span := (yield from self._cursor.ahead(_SPAN_END[ticks[:3]], 400))) and span[1]:
            self._emit(kind, self._cursor.advance(len(span[0])))
        elif len(ticks) >= 3:
            self._fence = ticks

    def _in_fence(self) -> Parse[bool]:
        """A fence left open must not hide the end of the thinking, so look for it to close."""
        if not self._fence:
            return False
        fence = yield from self._cursor.ahead(_NEXT_FENCE, 2000)
        if fence:
            return fence[1].isspace()
        return (yield from self._cursor.peek(2000)).endswith(self._fence)

    def _in_sentence(self) -> Parse[bool]:
        """The marker just read has words on both sides, so it is only being mentioned."""
        if self._last in _SENTENCE_ENDS:
            return False
        return (yield from self._cursor.peek()) in (" ", ",", ".", '"', "'", ")")

    def _ends_line(self) -> Parse[bool]:
        return (yield from self._cursor.peek()) in "\r\n"

    def _prose(self, text: str) -> None:
        self._emit(Kind.PROSE, text)

    def _emit(self, kind: Kind, text: str) -> None:
        self._pieces.append((kind, text))
        self._last = text.rstrip(" \t")[-1:] or self._last
