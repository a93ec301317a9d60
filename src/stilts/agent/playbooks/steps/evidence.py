"""Cutting passages down to the lines that a question needs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from stilts.agent.run import Run
from stilts.knowledge.documents.document import Block
from stilts.knowledge.index import Passage
from stilts.knowledge.terms import match, rank

_LINE_CHARS = 200
_OPENING_CHARS = 24
_MATCHING_LINES = 4
_SMALL_WINDOW = 8_192
_MOST_ROOM = 4
_PROSE_KINDS = ("section", "text")
_SETS_A_VALUE = re.compile(r"""[=:]\s*[\w.]*[(\[]*\s*(\w+=)?([-\d"']|[Tt]rue\b|[Ff]alse\b)""")
_A_DEFAULT = re.compile(r"\w+(: [^=]+)? ?= ?-?[\d.]+,")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!^\d\.)\s+(?=[A-Z])")


@dataclass(frozen=True)
class Line:
    text: str
    number: int = 0


@dataclass(frozen=True)
class Snippet:
    path: str
    lines: Sequence[Line]
    place: str = ""
    """A page or heading. Without one, it is cited by line."""
    symbol: str = ""

    def cite(self, line: Line) -> str:
        return f"{self.path} ({self.place})" if self.place else f"{self.path}:{line.number}"

    def show(self) -> str:
        owner = self.symbol.rpartition(".")[0]
        title = f"{self.path}, in {owner}" if owner else self.path
        return "\n".join([f"# {title}", *(line.text for line in self.lines)])


def room(run: Run) -> int:
    """How many times the smallest model's allowance of evidence this one gets."""
    return min(max(run.model.capabilities.context_window // _SMALL_WINDOW, 1), _MOST_ROOM)


def from_passage(passage: Passage, question: str, chars: int, *, whole: bool = False) -> Snippet:
    """What it is, what it says of itself, and the lines that add to that for the question."""
    lines = [
        Line(text.strip()[:_LINE_CHARS], number)
        for number, text in enumerate(passage.text.split("\n"), passage.start)
        if any(map(str.isalnum, text))
    ]
    is_definition = bool(passage.signature) and passage.kind not in _PROSE_KINDS
    if is_definition and not any(_opens(passage.signature, line.text) for line in lines):
        lines.insert(0, Line(f"{passage.signature.partition('(')[0]}(...)", passage.start))
    texts = [line.text for line in lines]
    known = [
        position
        for opening in (passage.signature, passage.summary)
        for position in [n for n, text in enumerate(texts) if _opens(opening, text)][:1]
    ]
    said = " ".join(texts[position] for position in known)
    covered = match(question, said)
    scored = {
        position: score * (2 if _SETS_A_VALUE.search(texts[position]) else 1)
        for position, score, _ in rank(question, texts)
        if _SETS_A_VALUE.search(texts[position])
        or match(question, f"{said} {texts[position]}") > covered
    }
    wanted = [*known, *sorted(scored, key=lambda position: -scored[position])[:_MATCHING_LINES]]
    wanted += [n for n, text in enumerate(texts) if _A_DEFAULT.fullmatch(text)][:_MATCHING_LINES]
    if whole or not is_definition or 2 * sum(map(len, texts)) <= chars:
        wanted += sorted(range(len(lines)), key=lambda n: abs(n - (wanted or [0])[0] - 0.4))
    return Snippet(passage.path, _within(lines, wanted, chars), symbol=passage.symbol)


def from_block(path: str, block: Block, question: str, chars: int) -> Snippet:
    """The sentence that matches best, and its neighbours."""
    lines = [Line(text[: 2 * _LINE_CHARS]) for text in sentences(block.text)]
    best = next((position for position, _, _ in rank(question, [s.text for s in lines])), 0)
    nearest = sorted(range(len(lines)), key=lambda n: abs(n - best - 0.4))
    return Snippet(path, _within(lines, nearest, chars), block.place)


def sentences(text: str) -> list[str]:
    """A line that wraps is joined to the next. Those of lists, tables and code stay apart."""
    unwrapped = re.sub(r"(?<=[\w,`)*])[ ]*\n(?=[a-z`(])", " ", text)
    return [
        " ".join(sentence.split())
        for line in unwrapped.split("\n")
        for sentence in _SENTENCE_END.split(line)
        if any(map(str.isalnum, sentence))
    ]


def _opens(label: str, line: str) -> bool:
    """Whether a signature or a summary, which may span lines, begins on this one."""
    start = " ".join(line.split()).strip("\"'/*#:{ ")[:_OPENING_CHARS]
    return (
        bool(label)
        and len(start) > 2
        and (label.startswith(start) or label[:_OPENING_CHARS] in line)
    )


def _within(lines: Sequence[Line], wanted: Sequence[int], chars: int) -> list[Line]:
    kept: list[int] = []
    for position in dict.fromkeys(wanted):
        chars -= len(lines[position].text)
        if chars < 0 and kept:
            break
        kept.append(position)
    return [lines[position] for position in sorted(kept)]
