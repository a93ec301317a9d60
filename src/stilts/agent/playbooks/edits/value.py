"""Giving a setting, a constant or a default a new value."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from stilts.agent.executor import Outcome
from stilts.agent.narrow import Question, choose, extract
from stilts.agent.playbooks.edits.places import places
from stilts.agent.playbooks.steps import literals
from stilts.agent.playbooks.steps.source import Source, apply, indent_of
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.playbooks.steps.trees import value_lines
from stilts.agent.run import Run
from stilts.knowledge.graph import innermost
from stilts.knowledge.terms import rank
from stilts.workspace.syntax import syntax_error

_WHICH = Question(
    "Pick the line that the request is about.",
    [
        (
            "mail: retries = 2\nupload: retries = 3\nupload: pause = 10\n"
            "Request: Uploads should be tried five times.",
            "Line: upload: retries = 3",
        )
    ],
    opening="Line:",
)
_REWRITE = Question(
    "Change the value in the line as the request says. Keep the rest of the line.",
    [
        (
            "Request: Pages are too short, let's show 40 rows.\nOld line: ROWS = 25  # per page",
            "New line: ROWS = 40  # per page",
        ),
        (
            "Request: export should put semicolons between fields, not commas\n"
            "Old line: def export(rows, sep=',', quote=True):",
            "New line: def export(rows, sep=';', quote=True):",
        ),
        ('Request: Turn the tracing off.\nOld line: "trace": true,', 'New line: "trace": false,'),
    ],
    opening="New line:",
)
_VALUE = re.compile(
    r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|(?<![\w.])-?\d[\w.]*|\b(?i:true|false|none|null)\b"""
)
_BINDING = re.compile(r"[=:]|#define")
_PLACES = 6
_RIVALS = 4
_CLOSE = 0.75
_LONGEST_LINE = 300


@dataclass(frozen=True)
class _Line:
    source: Source
    number: int
    scope: str

    @property
    def text(self) -> str:
        return self.source.lines[self.number - 1].strip()

    @property
    def label(self) -> str:
        return f"{self.scope or self.source.path}: {self.text}"


async def set_value(run: Run, task: Task) -> Outcome | None:
    lines = await _rivals(run, task)
    if not lines:
        return None
    labelled = {line.label: line for line in reversed(lines)}
    labels = list(dict.fromkeys(line.label for line in lines))
    question = _WHICH.about("\n".join([*labels, f"Request: {task.text}"]))
    line = labelled[next(iter(await choose(run, question, labels)))]
    source, indent = line.source, indent_of(line.source.lines[line.number - 1])

    def fits(new: str) -> bool:
        after = source.replacing(line.number, line.number, [indent + new]).after
        parses = not syntax_error(source.path, after.text) or syntax_error(source.path, source.text)
        return bool(parses) and _is_as_asked(line.text, new, task.text)

    question = _REWRITE.about(f"Request: {task.text}\nOld line: {line.text}")
    new = await extract(run, question, fits, max_tokens=len(line.text) // 2 + 40, tries=1)
    new = new or next(filter(fits, _substitutions(line.text, task.text)), None)
    if new is None:
        return None
    return await apply(run, source.replacing(line.number, line.number, [indent + new]))


async def _rivals(run: Run, task: Task) -> list[_Line]:
    """The line that holds a value and fits the request best, and those that come close."""
    priors: dict[_Line, float] = {}
    sources: dict[str, Source] = {}
    for place in (await places(run, task))[:_PLACES]:
        source = sources[place.path] = sources.get(place.path) or Source.load(run, place.path)
        for number in value_lines(source, place.start, place.end):
            scopes = [s for s in source.symbols if s.kind not in ("key", "constant")]
            scope = innermost(scopes, number)
            line = _Line(source, number, scope.qualified if scope else "")
            if len(line.text) <= _LONGEST_LINE:
                priors.setdefault(line, place.score)
    lines, given = list(priors), _given(task.text)
    scores = dict.fromkeys(lines, 0.1)
    for position, score, _ in rank(task.text, [f"{line.scope} {line.text}" for line in lines]):
        scores[lines[position]] += score
    for line in lines:
        names_old_value = len(given) > 1 and not given.isdisjoint(_held(line.text))
        scores[line] *= (0.5 + priors[line]) * (1 + names_old_value)
        scores[line] *= 1 if _BINDING.search(line.text) else 0.5
    lines.sort(key=lambda line: -scores[line])
    return [line for line in lines[:_RIVALS] if scores[line] >= _CLOSE * scores[lines[0]]]


def _is_as_asked(old: str, new: str, request: str) -> bool:
    """Only a value differs, and it is one that the request gives, if it gives any."""
    key = re.match(r"[^=:]*[=:]", old)
    same_form = _VALUE.sub("", old) == _VALUE.sub("", new)
    if new == old or not (same_form or (key and new.startswith(key[0]) and "(" not in old)):
        return False
    fresh = _given(request) - _held(old)
    return not fresh or any(value in _held(new) or value in new.split() for value in fresh)


def _substitutions(line: str, request: str) -> Iterator[str]:
    """Where there is one new value and one place for it, code can make the change alone."""
    given = _given(request)
    values = list(_VALUE.finditer(line))
    values = [v for v in values if not re.match(r"\s*:", line[v.end() :])] or values
    values = [v for v in values if _held(v[0]) & given] or values
    if len(fresh := given - _held(line)) == len(values) == 1:
        old = values[0]
        quote = old[0][0] * (old[0][0] in "\"'")
        yield f"{line[: old.start()]}{quote}{fresh.pop()}{quote}{line[old.end() :]}"


def _given(request: str) -> set[str]:
    return {*literals.numbers(literals.without_quotations(request)), *literals.quotations(request)}


def _held(line: str) -> set[str]:
    return {*literals.numbers(line), *(value.strip("\"'") for value in _VALUE.findall(line))}
