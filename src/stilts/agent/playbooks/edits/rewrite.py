"""Changing what a function, a small type or a short stretch of a file says."""

import re
from collections.abc import AsyncIterator

from stilts.agent.executor import Outcome
from stilts.agent.narrow import FENCE, Question, write, write_code
from stilts.agent.playbooks.edits.places import places
from stilts.agent.playbooks.steps import literals, trees
from stilts.agent.playbooks.steps.evidence import room
from stilts.agent.playbooks.steps.source import CALLABLE, Source, apply, indent_of
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.playbooks.steps.unit import Hunk, Unit
from stilts.agent.run import Run
from stilts.core.model import CHARS_PER_TOKEN
from stilts.knowledge.index import Passage, Symbol
from stilts.knowledge.terms import match, rank

REWRITE = Question(
    "Make the change that is asked for, and no other. Reply with the changed code.",
    [
        (
            f"{FENCE}python\ndef initials(name):\n    words = name.split()\n"
            f"    return ''.join(word[0] for word in words)\n{FENCE}\n"
            "Change: initials should come out in capitals",
            f"{FENCE}python\ndef initials(name):\n    words = name.split()\n"
            f"    return ''.join(word[0] for word in words).upper()\n{FENCE}",
        )
    ],
)
_MOST_LINES = 45
_SHORT_LINES = 14
_MOST_LOST = 0.34
_INSERTED_TOKENS = 90


async def rewrite(run: Run, task: Task) -> Outcome | None:
    found = await places(run, task)
    if not found:
        return None
    source = Source.load(run, found[0].path)
    unit, function = _unit(source, found[0], task, _MOST_LINES * room(run))
    async for hunks in _attempts(run, task, unit, function):
        edit = trees.with_imports(unit.edit(hunks))
        if hunks and not trees.flaw(edit) and _is_as_asked(task, unit, hunks):
            return await apply(run, edit)
    return None


def tokens_for(unit: Unit) -> int:
    return 2 * len(unit.fenced()) // CHARS_PER_TOKEN + 120


def _unit(source: Source, place: Passage, task: Task, most: int) -> tuple[Unit, Symbol | None]:
    """The function or type at a place. If that is long, the lines around the best match."""
    around = [s for s in source.symbols if s.start <= place.start and place.end <= s.end]
    symbol = next((s for s in reversed(around) if s.kind in (*CALLABLE, "class")), None)
    if symbol:
        unit = Unit(source, symbol.start, symbol.end)
    elif len(source.lines) <= most and not source.language:
        unit = Unit(source, 1, len(source.lines))
    else:
        unit = Unit(source, place.start, place.end)
    function = symbol if symbol and symbol.kind in CALLABLE else None
    if len(unit.lines) <= most:
        return unit, function
    best = next((position for position, _, _ in rank(task.text, unit.lines)), 0)
    shown = unit.numbers[max(best - most // 4, 0) :][: most // 2]
    return Unit(source, shown[0], shown[-1]), function if shown[0] == unit.first else None


async def _attempts(
    run: Run, task: Task, unit: Unit, function: Symbol | None
) -> AsyncIterator[list[Hunk]]:
    question = REWRITE.about(f"{unit.fenced()}\nChange: {task.text}")
    can_lead = function and run.model.capabilities.prefill and run.settings.uses("lead-in")
    for temperature in (0, 0.7):
        # Shown a long function, a small model tends to copy it out unchanged.
        if function and can_lead and (temperature or len(unit.lines) > _SHORT_LINES):
            yield await _opening_lines(run, question, task, unit, function, temperature)
        code = await write_code(
            run,
            question,
            unit.source.fence_label,
            max_tokens=tokens_for(unit),
            temperature=temperature,
        )
        yield _without_slips(unit, unit.hunks(code), task.text) if code else []


async def _opening_lines(
    run: Run, question: Question, task: Task, unit: Unit, function: Symbol, temperature: float
) -> list[Hunk]:
    """Put the request in a comment where the body opens, and keep what the model writes below."""
    body = trees.header_end(unit.source, function) + 1
    prose = trees.docstring_lines(unit.source, unit.first, unit.last)
    rest = [
        (number, line)
        for number, line in zip(unit.numbers, unit.lines, strict=True)
        if number >= body and number not in prose and not trees.is_remark(line)
    ]
    if not rest:
        return []
    number, resumes = rest[0]
    mark = "#" if unit.source.language == "python" else "//"
    comment = f"{indent_of(resumes)}{mark} {' '.join(task.text.split())}"
    opening = "\n".join([f"{FENCE}{unit.source.fence_label}", *unit.upto(body), comment])
    written = await write(
        run,
        question.about(question.text, opening),
        max_tokens=_INSERTED_TOKENS,
        stop=(f"\n{resumes}\n", "\n\n", f"\n{FENCE}"),
        temperature=temperature,
    )
    lines = [line for line in (written or "").split("\n")[1:] if not trees.is_remark(line)]
    if not lines or any(line in unit.lines and len(line.strip()) > 3 for line in lines):
        return []
    while number - 1 >= body and number - 1 not in prose:
        number -= 1
    return [Hunk(number, number - 1, [unit.indent + line for line in lines])]


def _without_slips(unit: Unit, hunks: list[Hunk], request: str) -> list[Hunk]:
    """In copying a long function, a model garbles lines. Such a change brings in no new word."""

    def is_meant(hunk: Hunk) -> bool:
        old = "\n".join(unit.source.between(hunk.first, hunk.last))
        before, after = (
            set(re.findall(r"\w+|[\"'].*?[\"']", text)) for text in (old, "\n".join(hunk.lines))
        )
        return bool((after - before) or match(request, " ".join(before - after)))

    return [hunk for hunk in hunks if is_meant(hunk)] or hunks


def _is_as_asked(task: Task, unit: Unit, hunks: list[Hunk]) -> bool:
    """Little is lost, and the new names that the request spells out are there."""
    written = "\n".join(line for hunk in hunks for line in hunk.lines)
    is_whole = sum(hunk.lost for hunk in hunks) <= max(2, _MOST_LOST * len(unit.lines))
    new_names = [literals.names(name)[0].rpartition(".")[2] for name in task.unknown_names]
    return is_whole and (not new_names or any(name in written for name in new_names))
