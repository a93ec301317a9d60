"""Changing what a function, a small type or a short stretch of a file says."""

import re
from collections.abc import AsyncIterator, Sequence
from itertools import compress, islice, takewhile

from stilts.agent.executor import Outcome
from stilts.agent.narrow import FENCE, Question, write, write_code
from stilts.agent.playbooks.edits.examples import satisfies, unmet_example
from stilts.agent.playbooks.edits.items import with_its_items
from stilts.agent.playbooks.edits.places import places
from stilts.agent.playbooks.steps import literals, trees
from stilts.agent.playbooks.steps.evidence import room
from stilts.agent.playbooks.steps.source import CALLABLE, Edit, Source, apply, indent_of
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.playbooks.steps.unit import Hunk, Unit
from stilts.agent.run import Run
from stilts.core.model import CHARS_PER_TOKEN
from stilts.knowledge.index import Passage, Symbol
from stilts.knowledge.tables.loading import is_table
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
_SHORT_LINES = 24
_PLACES = 2
_MOST_LOST = 0.34
_INSERTED_TOKENS = 90


async def rewrite(run: Run, task: Task) -> Outcome | None:
    found = (place for place in await places(run, task) if not _is_a_preamble(run, place))
    is_named = bool(task.symbols or task.homonyms)
    units = dict(
        _unit(Source.load(run, place.path), place, task, _MOST_LINES * room(run))
        for place in islice(found, 1 if is_named else _PLACES)
    )
    units = {unit: function for unit, function in units.items() if unit.lines}
    sources = dict.fromkeys(unit.source for unit in units)
    examples = {source: await unmet_example(run, source, task) for source in sources}
    # More tries are worth their time where each can be tested.
    for temperature in (0, 0.7, 0.7, 0.9) if any(examples.values()) else (0, 0.7):
        for unit, function in units.items():
            async for hunks in _attempts(run, task, unit, function, temperature):
                edit = trees.with_imports(unit.edit(hunks))
                is_sound = hunks and not trees.flaw(edit) and _is_as_asked(task, unit, hunks)
                if (
                    is_sound
                    and not _only_respaces(edit, task)
                    and (is_named or task.is_small or task.paths or _echoes(edit, task))
                    and await satisfies(run, edit.after, examples[unit.source])
                ):
                    return await apply(run, edit)
    return None


def tokens_for(unit: Unit) -> int:
    return 2 * len(unit.fenced()) // CHARS_PER_TOKEN + 120


def _is_a_preamble(run: Run, place: Passage) -> bool:
    """A module's docstring matches many requests, and holds no code to change."""
    source = Source.load(run, place.path)
    prose = trees.docstring_lines(source, place.start, place.end)
    lines = enumerate(source.between(place.start, place.end), place.start)
    return bool(prose) and all(number in prose or not line.strip() for number, line in lines)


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
    run: Run, task: Task, unit: Unit, function: Symbol | None, temperature: float
) -> AsyncIterator[list[Hunk]]:
    question = REWRITE.about(f"{unit.fenced()}\nChange: {task.text}")
    if not (run.model.capabilities.prefill and run.settings.uses("lead-in")):
        function = None
    # Shown a long function, a small model tends to copy it out unchanged.
    if function and len(unit.lines) > _SHORT_LINES:
        yield await _opening_lines(run, question, task, unit, function, temperature)
    label, tokens = unit.source.fence_label, tokens_for(unit)
    # Starting it off keeps the model from renaming what it changes.
    start = re.match(r".*?\b(?:def|class|function|fn|interface|struct) \w+", unit.lines[0])
    begun = question.about(question.text, start[0] if start else "")
    code = await write_code(run, begun, label, max_tokens=tokens, temperature=temperature)
    hunks = _without_slips(unit, unit.hunks(code), task.text) if code else []
    hunks = [with_its_items(unit, hunk, task.text) for hunk in hunks]
    yield hunks
    # It may get a default right, and then wander off.
    if hunks[1:] and _only_values_differ(unit, hunks[0]):
        yield hunks[:1]
    if function and len(unit.lines) <= _SHORT_LINES:
        yield await _opening_lines(run, question, task, unit, function, temperature)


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
    # What follows a statement that ends the function is the model's own version of the rest.
    ending = re.compile(rf"{indent_of(resumes)}(return|raise|throw)\b")
    kept = list(takewhile(lambda line: not ending.match(line), lines))
    if kept != lines and not any(re.match(r"\s*if\b", line) for line in kept[:1]):
        return []
    if not (lines := kept) or any(line in unit.lines and len(line.strip()) > 3 for line in lines):
        return []
    while number - 1 >= body and number - 1 not in prose:
        number -= 1
    return [Hunk(number, number - 1, [unit.indent + line for line in lines])]


def _without_slips(unit: Unit, hunks: list[Hunk], request: str) -> list[Hunk]:
    """In copying a function, a model garbles lines. Those changes owe nothing to the request."""
    old = _words(unit.lines)
    changed = [_words(unit.source.between(h.first, h.last)) ^ _words(h.lines) for h in hunks]
    is_asked = [any(_is_in(word, request) for word in words) for words in changed]
    coined = {word for words in compress(changed, is_asked) for word in words - old}
    if any(is_asked):
        return [
            hunk
            for hunk, words, asked in zip(hunks, changed, is_asked, strict=True)
            if asked or words & coined or hunk.adds_lines
        ]
    return [hunk for hunk, words in zip(hunks, changed, strict=True) if words] or hunks


def _is_in(word: str, request: str) -> bool:
    if word.startswith("'"):
        return word[1:-1] in literals.quotations(request)
    return word in literals.numbers(request) or (len(word) > 2 and match(word, request) > 0)


def _only_values_differ(unit: Unit, hunk: Hunk) -> bool:
    old, new = unit.source.between(hunk.first, hunk.last)[:1], hunk.lines[:1]
    return len(hunk.lines) == 1 and not any(map(str.isidentifier, _words(old) ^ _words(new)))


def _is_as_asked(task: Task, unit: Unit, hunks: list[Hunk]) -> bool:
    """Little is lost that the request does not speak of, and its new names are there."""
    written = [line for hunk in hunks for line in hunk.lines]
    after = unit.edit(hunks).after
    grown = len(after.lines) - len(unit.source.lines)
    gone = _words(unit.lines) - _words(after.between(unit.first, unit.last + grown))
    unasked = [word for word in gone if len(word) > 4 and not match(word, task.text)]
    is_whole = sum(hunk.lost for hunk in hunks) <= max(2, _MOST_LOST * len(unit.lines))
    new_names = {name.rpartition(".")[2] for name in task.unknown_names}
    has_new_names = not new_names or any(name in line for name in new_names for line in written)
    # Nothing will test a text file, so what is written there must at least echo the request.
    known = "\n".join([task.text, *unit.lines])
    is_related = unit.source.language or (
        match(task.text, "\n".join(written or gone))
        and not (is_table(unit.source.path) and literals.invents_figures("\n".join(written), known))
    )
    is_sound = is_whole and len(unasked) <= 1 and has_new_names and bool(is_related)
    return is_sound and not _idle_parameters(after, unit.first) - _idle_parameters(
        unit.source, unit.first
    )


def _echoes(edit: Edit, task: Task) -> bool:
    """Where the place is a guess, lines that share no word with the request are the wrong ones."""
    return any(_is_in(word, task.text) for word in _words([*edit.removed, *edit.added]))


def _only_respaces(edit: Edit, task: Task) -> bool:
    old, new = (
        [(indent_of(line), "".join(line.split())) for line in lines]
        for lines in (edit.removed, edit.added)
    )
    joined = {"".join(text for _, text in lines) for lines in (old, new)}
    only_wraps = len(old) != len(new) and len(joined) == 1 and any(joined)
    return (old == new or only_wraps) and not match("space format wrap line", task.text)


def _idle_parameters(source: Source, line: int) -> set[str]:
    """Those that the function at this line takes and never uses."""
    if not (function := source.function_at(line)):
        return set()
    code = "\n".join(source.between(function.start, function.end))
    return {
        name
        for node in trees.nodes(source, function.start, trees.header_end(source, function))
        if node.type == "identifier" and node.parent and "parameter" in node.parent.type
        if len(re.findall(rf"\b{re.escape(name := trees.text_of(node))}\b", code)) == 1
    }


def _words(lines: Sequence[str]) -> set[str]:
    """The names, numbers and strings of some code, and the names that its strings fill in."""
    code = "\n".join(line for line in lines if not line.lstrip().startswith(("#", "//")))
    code = code.replace('"', "'")
    return {*re.findall(r"\w+|'.*?'", code), *re.findall(r"(?<=\{)\w+", code)}
