"""Giving a setting, a constant or a default a new value."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import permutations
from pathlib import PurePosixPath

from stilts.agent.executor import Outcome
from stilts.agent.narrow import Question, extract
from stilts.agent.playbooks.edits.places import places
from stilts.agent.playbooks.steps import bindings, literals, parts, trees
from stilts.agent.playbooks.steps.bindings import Binding
from stilts.agent.playbooks.steps.source import Edit, apply
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.run import Run
from stilts.core.errors import ToolError
from stilts.knowledge.index import Passage
from stilts.knowledge.terms import match

_NEW_VALUE = Question(
    "Write the setting with the value that the request asks for.",
    [
        ("Old: ROWS = 25\nRequest: Pages are too short, let's show 40.", "New: ROWS = 40"),
        ("Old: sep = ','\nRequest: put semicolons between fields, not commas", "New: sep = ';'"),
        ("Old: trace = true\nRequest: Turn the tracing off.", "New: trace = false"),
        ('Old: theme = "light"\nRequest: use the sepia theme by default', 'New: theme = "sepia"'),
    ],
)
_LITERAL = re.compile(r""""[^"]*"|'[^']*'|(?<![\w.])\d[\d_.]*""")
_SPELLED = re.compile(r"(?<![\w.])-?\d(?:[\d,_.]*\d)?")
_NEGATIVE = re.compile(r"(?<=\s)-\d+")
_UNIT_FACTORS = (60, 100, 1_000, 1_024, 3_600, 86_400, 1_024**2)


async def set_value(run: Run, task: Task) -> Outcome | None:
    found = await places(run, task)
    settings = []
    for request, within in _parts(run, task, found):
        if (
            setting := await _setting(run, bindings.ranked(run, within, request, ""), request)
        ) is None:
            return None
        settings.append(setting)
    for binding, _ in settings:
        _refuse_if_meant_elsewhere(task, binding)
    # A new name that is neither the setting's nor its value means that something is to be added.
    touched = " ".join(f"{binding.name} {value}" for binding, value in settings)
    if task.unknown_names and not any(match(name, touched) for name in task.unknown_names):
        return None
    sources = {binding.source.path: binding.source for binding, _ in settings}
    changed = dict(sources)
    # From the right, so that the columns of those still to come hold.
    for binding, value in sorted(settings, key=lambda setting: -setting[0].column):
        path = binding.source.path
        changed[path] = replace(binding, source=changed[path]).set_to(value).after
    return await apply(run, *(Edit(sources[path], changed[path]) for path in sources))


def _refuse_if_meant_elsewhere(task: Task, binding: Binding) -> None:
    """A value that is wanted for test.yaml must not go into the base.yaml beside it."""
    own = PurePosixPath(binding.source.path)
    if task.paths or binding.source.language or own.parent == PurePosixPath():
        return
    alike = (PurePosixPath(file) for file in task.files if file.endswith(own.suffix))
    request = task.text.lower()
    named = [f for f in alike if f.parent == own.parent and literals.has_word(request, f.stem)]
    # "The default" mostly describes a value, and not a file.
    meant = [
        file for file in named if file.stem != "default" and not match(file.stem, binding.label)
    ]
    if meant and own not in named:
        raise ToolError(
            f"I found {binding.name} in {own}, but you speak of {meant[0].stem}."
            f" Ask me to add it to {meant[0]}, or name the file to change."
        )


def _parts(run: Run, task: Task, found: Sequence[Passage]) -> list[tuple[str, Sequence[Passage]]]:
    """Each value that is asked for, with where to look. Named files may all hold the setting."""
    by_file = [[place for place in found if place.path == path] for path in task.paths]
    best = [next(iter(bindings.ranked(run, within, task.text, "")), None) for within in by_file]
    if len(best) > 1 and all(best) and len({binding.name for binding in best if binding}) == 1:
        return [(task.text, within) for within in by_file]
    return [(request, found) for request in _requests(run, found, task.text)]


def _requests(run: Run, found: Sequence[Passage], text: str) -> list[str]:
    """Its clauses, if each names a setting of its own and has a value for it."""
    settings = {}
    for clause in parts.clauses(text):
        best = next(iter(bindings.ranked(run, found, clause, "")), None)
        is_switch = best and best.value.lower() in ("true", "false")
        if best and match(best.name, clause) > 0.4 and (is_switch or literals.values(clause)):
            settings[best.source.path, best.number, best.column] = clause
    return list(settings.values()) if len(settings) > 1 else [text]


async def _setting(
    run: Run, scores: dict[Binding, float], request: str
) -> tuple[Binding, str] | None:
    if not any(scores.values()) and len(scores) != 1:
        return None
    # One that has the value already would draw the model's choice.
    scores = {b: s for b, s in scores.items() if not _is_set_to(b, request)} or scores
    binding = next(iter(await bindings.likeliest(run, scores, request)))
    # Nothing but its name can tie an empty default to a request that gives no value.
    is_empty = binding.value in ("None", "null")
    if is_empty and not (literals.values(request) or match(binding.name, request)):
        return None
    if scaled := _in_its_unit(binding.value, request):
        return binding, scaled

    def fits(value: str) -> bool:
        return _is_as_asked(binding.value, value, request) and not trees.flaw(binding.set_to(value))

    question = _NEW_VALUE.about(
        f"Old: {binding.name} = {binding.value}\nRequest: {request}", f"New: {binding.name} ="
    )
    value = await extract(run, question, fits, max_tokens=48, tries=1)
    value = value or next(filter(fits, _substitutions(binding.value, request)), None)
    return (binding, value) if value else None


def _in_its_unit(old: str, request: str) -> str | None:
    """A request that gives the old value in a larger unit gives the new one in that unit too."""
    given = [Decimal(number) for number in literals.numbers(request) if number.count(".") < 2]
    if len(given) != 2 or not re.fullmatch(r"[1-9][\d_]*", old) or Decimal(old) in given:
        return None
    scaled = [
        now * factor
        for was, now in permutations(given)
        for factor in _UNIT_FACTORS
        if was * factor == Decimal(old)
    ]
    return str(int(scaled[0])) if len(scaled) == 1 and scaled[0] % 1 == 0 else None


def _is_set_to(binding: Binding, request: str) -> bool:
    return literals.has_word(request, "to " + binding.value.strip("\"'"))


def _is_as_asked(old: str, new: str, request: str) -> bool:
    """It has the old value's form, and holds a value that the request gives, if it gives any."""
    fresh = literals.values(request) - literals.values(old)
    is_text = [value[0] in "\"'" for value in (old, new)]
    is_typed = old[0].isdigit() or is_text[0]
    keeps_form = not is_typed or _LITERAL.sub("", old) == _LITERAL.sub("", new).replace("-", "")
    return (
        new.strip("\"'") != old.strip("\"'")
        and (not is_typed or (keeps_form and is_text[0] == is_text[1]))
        and all(number in new for number in _NEGATIVE.findall(request) if number not in old)
        and (
            not fresh or not fresh.isdisjoint({*literals.values(new), *literals.numbers(new), new})
        )
    )


def _substitutions(old: str, request: str) -> Iterator[str]:
    """Where there is one new value and one place for it, code can make the change alone."""
    fresh = literals.values(request) - literals.values(old)
    if len(fresh) == 1 and len(found := list(_LITERAL.finditer(old))) == 1:
        quote = found[0][0][0] * (found[0][0][0] in "\"'")
        spelled = [n for n in _SPELLED.findall(request) if set(literals.numbers(n)) == fresh]
        value = spelled[0].replace(",", "") if spelled else fresh.pop()
        if quote and spelled and len(inner := _SPELLED.findall(old)) == 1:
            yield old.replace(inner[0], value)  # ">=3.7" keeps its sign, and "30s" its unit.
        if quote or value:
            yield f"{old[: found[0].start()]}{quote}{value}{quote}{old[found[0].end() :]}"
