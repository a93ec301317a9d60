"""Which exception a function raises, read from its code."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from stilts.agent.playbooks.steps import literals
from stilts.agent.playbooks.steps.source import CALLABLE, Source
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.run import Answer, Run
from stilts.knowledge.index import Symbol
from stilts.knowledge.terms import rank

_ASKS = re.compile(
    r"\b(?:what|which) (?:(?:kind|type|sort) of |\w+ )?(?:exception|error)s?\b(?! (?:code|message))"
    r"|\bwhat (?:does|do|will|would|should|must|is|gets)\b[^.?]*?\b(?:raised?|thrown?|catch)\b",
    re.IGNORECASE,
)
_RAISE = re.compile(r"(?:^|[:{)] )\s*(?:raise|throw(?: new)?) (?:\w+\.)*([A-Z]\w+)")
_SHOWN = 3


@dataclass(frozen=True)
class _Raise:
    exception: str
    function: Symbol
    number: int
    line: str
    context: str
    """The condition above it and the message below, which say when it happens."""

    @property
    def citation(self) -> str:
        return f"{self.function.path}:{self.number}"


def exception_of(run: Run, task: Task) -> Answer | None:
    """None unless that is the question, and a function that it names raises one."""
    named = [symbol for symbol in task.symbols if symbol.kind in CALLABLE]
    if not named or not _ASKS.search(literals.without_quotations(task.text)):
        return None
    callees = [callee for each in named for callee in run.executor.context.index.callees(each)]
    found = [each for function in dict.fromkeys([*named, *callees]) for each in _in(run, function)]
    when = task.text
    for symbol in named:
        when = literals.with_word(when, symbol.name, "")
    fitting = [found[position] for position, _, _ in rank(when, [each.context for each in found])]
    own = [each for each in found if each.function in named]
    # What a callee raises may be caught, so it counts only where it fits the question.
    if not (shown := list(dict.fromkeys([*fitting[:1], *own]))[:_SHOWN]):
        return None
    first, *others = shown
    lines = [
        f"`{first.exception}`, from `{first.function.qualified}`.",
        f"{first.citation}: {first.line}",
        *(f"Also {each.citation}: {each.line}" for each in others),
    ]
    return Answer("\n".join(lines), tuple(each.citation for each in shown))


def _in(run: Run, function: Symbol) -> Iterator[_Raise]:
    source = Source.load(run, function.path)
    for number, line in enumerate(source.between(function.start, function.end), function.start):
        if found := _RAISE.search(line):
            last = number + line.rstrip().endswith("(")
            context = " ".join(source.between(number - 1, last)).replace(found[0], " ")
            yield _Raise(found[1], function, number, line.strip(), context)
