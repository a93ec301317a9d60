"""Adding a test of a Python function to the test file that is nearest to it."""

import re
import textwrap

from stilts.agent.executor import Outcome
from stilts.agent.narrow import FENCE, Question, write
from stilts.agent.playbooks.steps import checks, intent, literals, trees
from stilts.agent.playbooks.steps.source import CALLABLE, Edit, Source, apply, indent_of
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.playbooks.steps.unit import Unit
from stilts.agent.run import Run
from stilts.core.errors import ToolError
from stilts.knowledge.index import Symbol
from stilts.knowledge.standing import is_test
from stilts.knowledge.terms import match

_WRITE = Question("Write one short test of the code, in the style of the other test.")
_ENDS = (f"\n{FENCE}", "\n\n    #", "\n\n\n", "\ndef ")
_TEMPERATURES = (0, 0.6, 0.8)
_SHOWN_LINES = 25
_PATTERN_LINES = 14
_FILES = 12


async def add_test(run: Run, task: Task) -> Outcome | None:
    """None unless that is the request, and a file of Python tests is there to take it."""
    named = [s for s in task.symbols or task.homonyms if not is_test(s.path)]
    subject = next((s for s in named if s.kind in CALLABLE and s.path.endswith(".py")), None)
    if not subject or task.missing_paths or not intent.wants_a_test(task.text):
        return None
    if not (nearest := _nearest_test(run, task, subject)):
        return None
    source, pattern = nearest
    name = _free_name(source, f"test_{subject.name.strip('_')}")
    owner = pattern.qualified.rpartition(".")[0]
    header = f"def {name}({'self' * bool(owner)}):"
    # With a docstring in place, the model goes straight to the code.
    opening = f'{FENCE}python\n{header}\n    """Check one call of {subject.name}."""'
    start = f"\n    {made}" if (made := _construction(source, pattern, subject)) else ""
    question = _WRITE.about(_context(run, subject, source, pattern, task.text), opening + start)
    turn, complaint = run.executor.turn, "it did not use the code, or asserted nothing"
    earlier, use = set(turn.changed), _use_of(run, subject)
    # Taking a try back would take the earlier parts of the request with it.
    for temperature in _TEMPERATURES[: 1 if earlier else None]:
        body = await write(run, question, max_tokens=200, stop=_ENDS, temperature=temperature)
        if edit := _spliced(source, pattern, subject, use, header + start + (body or "")):
            outcome = checks.allowed(await apply(run, edit))
            test = checks.one_test(edit.after, ".".join(filter(None, [owner, name])))
            tried = await checks.first_that_runs(run, test) if outcome.ok else None
            litter = set(turn.changed) - earlier - {source.path}
            if tried is None or (tried[1].passed and not litter):
                return outcome
            complaint = f"it left {min(litter)} behind" if tried[1].passed else tried[1].gist
            turn.rollback()
    raise ToolError(
        f"I could not write a test of {subject.name} that passes: {complaint}."
        " Give a call and the result that it should have."
    )


def _nearest_test(run: Run, task: Task, subject: Symbol) -> tuple[Source, Symbol] | None:
    """A short test that uses the same function, or else its class or module."""
    owner = subject.qualified.rpartition(".")[0]
    module = checks.module_name(subject.path).rpartition(".")[2]
    clues = [subject.name, *filter(None, [owner]), module]
    mentions = run.executor.context.index.mentions
    paths = [p for p in task.paths if is_test(p)] or [p for clue in clues for p in mentions(clue)]
    paths = [path for path in dict.fromkeys(paths) if is_test(path) and path.endswith(".py")]

    def nearness(test: tuple[Source, Symbol]) -> tuple[object, ...]:
        lines = test[0].between(test[1].start, test[1].end)
        uses = [literals.has_word("\n".join(lines), clue) for clue in clues]
        uses.insert(1, bool(_construction(*test, subject)))
        return len(lines) <= _PATTERN_LINES, uses, match(subject.name, test[1].name), -len(lines)

    tests = [
        (source, symbol)
        for source in (Source.load(run, path) for path in paths[:_FILES])
        for symbol in source.symbols
        if symbol.kind in CALLABLE and symbol.name.startswith("test")
    ]
    return max(tests, key=nearness, default=None)


def _construction(source: Source, test: Symbol, subject: Symbol) -> str:
    """The line with which a test opens, if it makes an object of the subject's class."""
    owner = subject.qualified.rpartition(".")[0]
    body = Unit(source, test.start, test.end).lines[1:]
    first = next((line.strip() for line in body if line.strip()[:1] not in "\"'#"), "")
    return first if owner and re.fullmatch(rf"\w+ = (\w+\.)*{owner}\(.*\)", first) else ""


def _free_name(source: Source, name: str) -> str:
    taken = {symbol.name for symbol in source.symbols}
    names = [name, *(f"{name}_{n}" for n in range(2, len(taken) + 2))]
    return next(each for each in names if each not in taken)


def _use_of(run: Run, subject: Symbol) -> str:
    """A pattern. A method that is named and not called is true, so any test of it passes."""
    above = Source.load(run, subject.path).between(subject.start - 1, subject.start + 1)
    is_property = any(re.match(r"\s*@.*property", line) for line in above)
    return rf"\b{subject.name}\b" if is_property else rf"\b{subject.name}[(,]"


def _context(run: Run, subject: Symbol, source: Source, pattern: Symbol, request: str) -> str:
    code = Source.load(run, subject.path)
    shown = Unit(code, subject.start, min(subject.end, subject.start + _SHOWN_LINES)).fenced()
    other = Unit(source, pattern.start, min(pattern.end, pattern.start + _PATTERN_LINES)).fenced()
    return f"Another test:\n{other}\nThe code of {subject.qualified}:\n{shown}\n{request}"


def _spliced(source: Source, pattern: Symbol, subject: Symbol, use: str, code: str) -> Edit | None:
    """The model's first function, after the test that it was modelled on."""
    written = Source(source.path, code)
    lines = next((written.between(s.start, s.end) for s in written.symbols), [])
    body = "\n".join(lines[1:])
    if not (re.search(use, re.sub("#.*", "", body)) and re.search("assert|[Rr]aises", body)):
        return None
    if subject.kind == "function" and not literals.has_word(source.text, subject.name):
        imported = f"from {checks.module_name(subject.path)} import {subject.name}"
        lines.insert(1, indent_of(body.lstrip("\n")) + imported)
    indent = indent_of(source.lines[pattern.start - 1])
    new = textwrap.indent("\n".join(lines), indent).split("\n")
    edit = trees.with_imports(source.inserting(pattern.end, [""] * (1 if indent else 2) + new))
    return None if trees.flaw(edit) else edit
