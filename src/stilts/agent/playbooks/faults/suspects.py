"""Ranking the lines that may hold a fault."""

import json
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files

from stilts.agent.playbooks.faults.tracer import MARK
from stilts.agent.playbooks.steps import search, trees
from stilts.agent.playbooks.steps.checks import Check, Result
from stilts.agent.playbooks.steps.source import CALLABLE, Source
from stilts.agent.playbooks.steps.task import Task, named_files
from stilts.agent.playbooks.steps.unit import Unit
from stilts.agent.run import Run
from stilts.knowledge.index import Symbol
from stilts.knowledge.standing import is_test

_PLACE = re.compile(r'File "([^"]+)", line (\d+)|([\w./\\-]+\.\w+):(\d+)')
_MOST_SUSPECTS = 120
_CALL_DEPTH = 3
_CONTEXT_LINES = 4
_LONGEST_UNIT = 60

Scores = defaultdict[tuple[str, int], float]


@dataclass(frozen=True)
class Suspect:
    source: Source
    number: int
    crashed_here: bool = False

    @property
    def line(self) -> str:
        return self.source.lines[self.number - 1]

    @property
    def function(self) -> Symbol | None:
        return self.source.function_at(self.number)

    @property
    def unit(self) -> Unit:
        """Its function, or as much as is near it."""
        first, last, reach = 1, len(self.source.lines), _CONTEXT_LINES
        if function := self.function:
            first, last, reach = function.start, function.end, _LONGEST_UNIT // 3
            if len(Unit(self.source, first, last).lines) <= _LONGEST_UNIT:
                return Unit(self.source, first, last)
        return Unit(self.source, max(first, self.number - reach), min(last, self.number + reach))


async def suspects(run: Run, task: Task, check: Check, failure: Result) -> list[Suspect]:
    """Likeliest first. A test's own lines are never among them."""
    places = list(_places(failure.output, task))
    crashes = [place for place in places if not is_test(place[0])]
    if "AssertionError" in failure.gist:
        crashes = []
    scores = await _covered(run, check) if run.settings.uses("coverage") else Scores(float)
    ran = bool(scores)
    tests = list(dict.fromkeys(path for path, _ in places if is_test(path)))
    tests = tests or [path for path in task.paths or task.files if is_test(path)][:3]
    for depth, symbol in await _reachable(run, task, tests, places):
        for number in range(symbol.start, symbol.end + 1):
            if not ran or (symbol.path, number) in scores:
                scores[symbol.path, number] += 0.3 / (1 + depth)
    # Python prints the innermost frame last, and most others print it first.
    crash = crashes[-1 if "Traceback" in failure.output else 0] if crashes else None
    for place in crashes:
        scores[place] += 2 if place == crash else 0.2
    sources = {path: Source.load(run, path) for path, _ in scores if _is_code(path, task)}
    if "AssertionError" in failure.gist:  # Then the script that was run is a test, by any name.
        sources = {p: s for p, s in sources.items() if p not in check.command.split()} or sources
    _add_constants(scores, sources)
    ranked = [
        Suspect(sources[path], number, (path, number) == crash)
        for path, number in sorted(scores, key=lambda place: -scores[place])
        if path in sources and number <= len(sources[path].lines)
    ]
    return [suspect for suspect in ranked if _can_be_wrong(suspect)][:_MOST_SUSPECTS]


def _is_code(path: str, task: Task) -> bool:
    return path in task.files and not is_test(path) and Source(path, "").language is not None


def _can_be_wrong(suspect: Suspect) -> bool:
    source, number = suspect.source, suspect.number
    is_code = any(map(str.isalnum, suspect.line)) and not trees.is_remark(suspect.line)
    function = suspect.function
    return is_code and not (
        function and number in trees.docstring_lines(source, function.start, number)
    )


def _places(output: str, task: Task) -> Iterator[tuple[str, int]]:
    for found in _PLACE.finditer(output):
        path = found[1] or found[3]
        if "site-packages" not in path and "/lib/python" not in path:
            for file in named_files(path, task.files)[:1]:
                yield file, int(found[2] or found[4])


async def _covered(run: Run, check: Check) -> Scores:
    """For Python, the lines that the failing tests reach, by how few passing ones do."""
    program, *arguments = shlex.split(check.command) if not check.code else ["python"]
    if program == "pytest":
        program, arguments = "python", ["-m", "pytest", *arguments]
    scores = Scores(float)
    if program in ("python", "python3"):
        tracer = files(__package__).joinpath("tracer.py").read_text(encoding="utf-8")
        result = await Check("", f"{tracer}\ntrace({arguments!r}, {check.code!r})").run(run)
        if reached := re.search(rf"^{MARK}(\[.*\])$", result.output, re.MULTILINE):
            scores.update({(path, line): score for path, line, score in json.loads(reached[1])})
    return scores


async def _reachable(
    run: Run, task: Task, tests: list[str], places: list[tuple[str, int]]
) -> list[tuple[int, Symbol]]:
    """The functions that the request or the failing tests name, and those that they call."""
    index = run.executor.context.index
    callers = [symbol for path, line in places if (symbol := index.symbol_at(path, line))]
    callers = [symbol for symbol in callers if symbol.kind in CALLABLE] or [
        Symbol(path=path, name="", qualified="", kind="module", start=1, end=10**9)
        for path in tests
    ]
    level = [s for s in task.symbols if s.kind in CALLABLE]
    level += [callee for caller in callers for callee in index.callees(caller)]
    level += [caller for caller in callers if caller.name]
    if not any(not is_test(symbol.path) for symbol in level):
        found = await search.passages(run, task)
        level += [symbol for p in found[:3] if (symbol := index.symbol_at(p.path, p.start))]
    depths: dict[Symbol, int] = {}
    for depth in range(_CALL_DEPTH):
        level = [symbol for symbol in dict.fromkeys(level) if symbol not in depths]
        depths |= dict.fromkeys(level, depth)
        level = [callee for symbol in level for callee in index.callees(symbol)]
    return [(depth, symbol) for symbol, depth in depths.items()]


def _add_constants(scores: Scores, sources: dict[str, Source]) -> None:
    """A line that is right may use a constant that is wrong."""
    for path, source in sources.items():
        used = {
            word: score
            for (where, number), score in sorted(scores.items(), key=lambda entry: entry[1])
            if where == path
            for word in re.findall(r"\w+", "".join(source.between(number, number)))
        }
        for symbol in source.symbols:
            if symbol.kind == "constant" and symbol.name in used:
                for number in range(symbol.start, min(symbol.end, symbol.start + 12) + 1):
                    scores[path, number] = max(scores[path, number], used[symbol.name] / 2)
