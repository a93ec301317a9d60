"""Cutting passages down to the lines that a question needs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from stilts.agent.run import Run
from stilts.knowledge.documents.document import Block
from stilts.knowledge.index import Passage
from stilts.knowledge.terms import rank

_LINE_CHARS = 200
_SMALL_WINDOW = 8_192
_MOST_ROOM = 4
_PROSE_KINDS = ("section", "text")
_SETS_A_VALUE = re.compile(r"""[=:]\s*[\w.]*[(\[]*\s*(\w+=)?([-\d"']|[Tt]rue\b|[Ff]alse\b)""")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z])")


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


def from_passage(passage: Passage, question: str, chars: int) -> Snippet:
    """What it is, what it says of itself, and the lines that match best."""
    lines = [
        Line(text.strip()[:_LINE_CHARS], number)
        for number, text in enumerate(passage.text.split("\n"), passage.start)
        if any(map(str.isalnum, text))
    ]
    texts = [line.text for line in lines]
    name = passage.symbol.rpartition(".")[2]
    head = next((n for n, text in enumerate(texts) if text and text in passage.signature), None)
    about = next((n for n, text in enumerate(texts) if _opens(passage.summary, text)), None)
    if head is None and name and passage.kind not in _PROSE_KINDS:
        lines.insert(0, Line(f"{passage.signature.partition('(')[0]}(...)", passage.start))
        texts, head = [line.text for line in lines], 0
        about = None if about is None else about + 1
    scored = rank(question, texts)
    scored.sort(key=lambda entry: -entry[1] * (1 + bool(_SETS_A_VALUE.search(texts[entry[0]]))))
    wanted = [head, about, *(position for position, _, _ in scored)]
    if sum(map(len, texts)) <= chars or passage.kind in _PROSE_KINDS:
        wanted += range(len(lines))
    return Snippet(passage.path, _within(lines, wanted, chars), symbol=passage.symbol)


def from_block(path: str, block: Block, question: str, chars: int) -> Snippet:
    """The sentence that matches best, and its neighbours."""
    lines = [Line(text[: 2 * _LINE_CHARS]) for text in _sentences(block.text)]
    best = next((position for position, _, _ in rank(question, [s.text for s in lines])), 0)
    nearest = sorted(range(len(lines)), key=lambda n: abs(n - best - 0.4))
    return Snippet(path, _within(lines, nearest, chars), block.place)


def _sentences(text: str) -> list[str]:
    """A line that wraps is joined to the next. Those of lists, tables and code stay apart."""
    unwrapped = re.sub(r"(?<=[\w,`)*])[ ]*\n(?=[a-z`(])", " ", text)
    return [
        " ".join(sentence.split())
        for line in unwrapped.split("\n")
        for sentence in _SENTENCE_END.split(line)
        if any(map(str.isalnum, sentence))
    ]


def _opens(summary: str, line: str) -> bool:
    return bool(summary) and summary[:20] in line


def _within(lines: Sequence[Line], wanted: Sequence[int | None], chars: int) -> list[Line]:
    kept: list[int] = []
    for position in dict.fromkeys(n for n in wanted if n is not None):
        chars -= len(lines[position].text)
        if chars < 0 and kept:
            break
        kept.append(position)
    return [lines[position] for position in sorted(kept)]
