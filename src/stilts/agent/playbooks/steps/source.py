"""A text file as numbered lines, and edits to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from stilts.agent.executor import Outcome
from stilts.agent.run import Run
from stilts.knowledge.graph import innermost
from stilts.knowledge.outline import Symbol, outline, split_lines
from stilts.workspace.syntax import language_of, parse
from stilts.workspace.text import read_text

if TYPE_CHECKING:
    from tree_sitter import Tree

CALLABLE = ("function", "method")


@dataclass(frozen=True)
class Source:
    path: str
    text: str

    @classmethod
    def load(cls, run: Run, path: str) -> "Source":
        workspace = run.executor.context.workspace
        file = read_text(workspace.existing(path), workspace.settings)
        return cls(path, file.text)

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self.text) if self.text else []

    @cached_property
    def symbols(self) -> list[Symbol]:
        return outline(self.path, self.text)

    @cached_property
    def tree(self) -> "Tree | None":
        return parse(self.language, self.text) if self.language else None

    @property
    def language(self) -> str | None:
        """Set only where there is a parser."""
        return language_of(self.path)

    @property
    def fence_label(self) -> str:
        return self.language or PurePosixPath(self.path).suffix[1:]

    def between(self, first: int, last: int) -> list[str]:
        """Lines count from 1, and `last` is included."""
        return self.lines[max(first, 1) - 1 : last]

    def function_at(self, line: int) -> Symbol | None:
        return innermost((s for s in self.symbols if s.kind in CALLABLE), line)

    def replacing(self, first: int, last: int, lines: Sequence[str]) -> "Edit":
        changed = [*self.lines[: first - 1], *lines, *self.lines[last:]]
        ending = "\n" * (self.text.endswith("\n") or not self.text)
        return Edit(self, Source(self.path, "\n".join(changed) + ending))

    def inserting(self, after: int, lines: Sequence[str]) -> "Edit":
        return self.replacing(after + 1, after, lines)


@dataclass(frozen=True)
class Edit:
    before: Source
    after: Source

    @cached_property
    def span(self) -> tuple[int, int]:
        """How many lines are the same at the top, and how many more at the bottom."""
        old, new = self.before.lines, self.after.lines
        top = _shared(old, new)
        return top, _shared(old[top:][::-1], new[top:][::-1])

    @property
    def removed(self) -> list[str]:
        top, bottom = self.span
        return self.before.lines[top : len(self.before.lines) - bottom]

    @property
    def added(self) -> list[str]:
        top, bottom = self.span
        return self.after.lines[top : len(self.after.lines) - bottom]

    def as_change(self) -> dict[str, str]:
        """For `batch_edit`: the changed lines, with enough around them to be found once."""
        path, (top, bottom) = self.before.path, self.span
        if not self.before.text:
            return {"action": "append", "path": path, "new": self.after.text}
        margin = 1
        while True:
            first, spared = max(top - margin, 0), max(bottom - margin, 0)
            old, new = (
                "\n".join(source.lines[first : len(source.lines) - spared])
                for source in (self.before, self.after)
            )
            once = self.before.text.find(old) == self.before.text.rfind(old)
            if (once and old.strip()) or first == spared == 0:
                return {"action": "replace", "path": path, "old": old, "new": new}
            margin *= 2


async def apply(run: Run, *edits: Edit) -> Outcome:
    return await run.call("batch_edit", changes=[edit.as_change() for edit in edits])


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _shared(old: Sequence[str], new: Sequence[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((n for n, (a, b) in pairs if a != b), min(len(old), len(new)))
