"""What an outline is made of."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

from stilts.core.messages import Frozen

CONSTRUCTORS = ("__init__", "constructor", "initialize", "new")

MAX_DEPTH = 100
"""A definition that lies deeper counts as a part of the one around it."""

_LONGEST_LABEL = 240
_SENTENCE_END = re.compile(r"(?<!\be\.g\.)(?<!\bi\.e\.)(?<=[.!?])\s|(?<=。)|\n\s*\n|\n\s*[@:]\w")
_COMMENT_MARKS = re.compile(r"^[ \t]*(/\*+!?|\*+/?|//[/!]?|#+:?|--+|;+)|\*+/[ \t]*$", re.M)
_RULE = re.compile(r"([-=~*#_/])\1{3,}")


class Symbol(Frozen):
    """A definition, heading or config key. Its lines include decorators, but not comments above."""

    path: str
    name: str
    qualified: str
    kind: str
    start: int
    end: int
    signature: str = ""
    summary: str = ""


@dataclass
class Definition:
    """A symbol as a parser finds it."""

    name: str
    kind: str
    start: int
    end: int
    signature: str = ""
    doc: str = ""
    owner: str = ""
    """The type that it belongs to without standing inside it, as a Go method does."""
    comment_lines: int = 0
    parent: "Definition | None" = None

    @property
    def scope(self) -> str:
        return (self.owner or (self.parent.qualified if self.parent else ""))[-_LONGEST_LABEL:]

    @property
    def qualified(self) -> str:
        scope = self.scope if self.kind != "heading" else ""
        return f"{scope}.{self.name}" if scope else self.name

    @property
    def public_kind(self) -> str:
        return "section" if self.kind == "heading" else self.kind

    @property
    def short_signature(self) -> str:
        return label(self.signature)

    @property
    def summary(self) -> str:
        return first_sentence(self.doc)

    def symbol(self, path: str) -> Symbol:
        return Symbol(
            path=path,
            name=self.name,
            qualified=self.qualified,
            kind=self.public_kind,
            start=self.start,
            end=self.end,
            signature=self.short_signature,
            summary=self.summary,
        )


@dataclass
class Outline:
    definitions: list[Definition] = field(default_factory=list)
    """In order of their first lines, each after the one that encloses it."""
    doc: str = ""
    calls: dict[str, list[int]] = field(default_factory=dict)
    """The lines on which each name is called."""
    imports: list[str] = field(default_factory=list)


def label(text: str) -> str:
    return " ".join(text[: 4 * _LONGEST_LABEL].split())[:_LONGEST_LABEL]


@lru_cache(maxsize=1024)
def first_sentence(doc: str) -> str:
    prose = _RULE.sub("", doc[:1000]).lstrip("\\ \t\n")
    return "" if prose.startswith("@") else label(_SENTENCE_END.split(prose, maxsplit=1)[0])


def uncomment(lines: Iterable[str]) -> str:
    return _COMMENT_MARKS.sub("", "\n".join(lines))


def attach_comments(
    definitions: list[Definition], lines: list[str], marks: tuple[str, ...]
) -> None:
    """Give each definition the comment that stands right above it."""
    previous = 0
    for definition in definitions:
        bottom = definition.start - 1
        top = _block_comment(lines, previous, bottom) if "//" in marks else bottom
        while top > previous and lines[top - 1].lstrip().startswith(marks):
            top -= 1
        definition.comment_lines = bottom - top
        definition.doc = definition.doc or uncomment(lines[top:bottom])
        previous = definition.start


def _block_comment(lines: list[str], floor: int, bottom: int) -> int:
    """Where a /* comment */ opens, if it ends at `bottom` or one blank line before."""
    end = bottom - (bottom > floor and not lines[bottom - 1].strip())
    if end > floor and lines[end - 1].rstrip().endswith("*/"):
        for top in reversed(range(floor, end)):
            if "/*" in lines[top]:
                return top if lines[top].lstrip().startswith("/*") else bottom
    return bottom


def nest(levelled: Iterable[tuple[int, Definition]], last_line: int) -> list[Definition]:
    """Let each definition run until the next one whose level is not deeper."""
    definitions = []
    open_ones: list[tuple[int, Definition]] = []
    for level, definition in levelled:
        while open_ones and open_ones[-1][0] >= level:
            open_ones.pop()[1].end = definition.start - 1
        if len(open_ones) == MAX_DEPTH:
            continue
        definition.parent = open_ones[-1][1] if open_ones else None
        definition.end = last_line
        open_ones.append((level, definition))
        definitions.append(definition)
    return definitions
