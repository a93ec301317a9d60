"""Removing a definition, a setting or a line."""

from stilts.agent.executor import Outcome
from stilts.agent.playbooks.steps import literals, trees
from stilts.agent.playbooks.steps.source import Source, apply
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.run import Run
from stilts.core.errors import ToolError
from stilts.knowledge.index import Symbol
from stilts.knowledge.terms import rank, terms

_WORDS_BESIDE_A_FILE = 2
_WITHIN = {"from", "in", "inside"}


async def remove(run: Run, task: Task) -> Outcome | None:
    named = [s for s in task.symbols or task.homonyms if not task.paths or s.path in task.paths]
    # With a section and its key both named, the key is meant.
    named = [s for s in named if not any(o.qualified.startswith(f"{s.qualified}.") for o in named)]
    inner = [name for name in literals.code_names(task.text) if name not in " ".join(task.paths)]
    if len(named) == 1 and len(inner) <= 1 and _is_all_that_is_meant(task, named[0]):
        return await _remove_definition(run, named[0])
    if len(task.paths) != 1 or named:
        return None
    path = task.paths[0]
    request = task.text.replace(path, " ").replace(path.rpartition("/")[2], " ")
    source = Source.load(run, path)
    ranked = rank(request, source.lines)
    is_bare = len(terms(request)) <= _WORDS_BESIDE_A_FILE
    if not ranked and is_bare and {*_WITHIN, "to", "into"}.isdisjoint(request.lower().split()):
        return await run.call("delete_file", path=path)
    if (
        source.language
        or path.lower().endswith(".json")
        or not ranked
        or (ranked[1:] and ranked[1][1] > 0.7 * ranked[0][1])
    ):
        return None
    edit = source.replacing(*_with_its_section(source, ranked[0][0] + 1), [])
    return None if trees.flaw(edit) else await apply(run, edit)


def _with_its_section(source: Source, number: int) -> tuple[int, int]:
    """Without its heading, what stood under it would fall to the section above."""
    section = next((s for s in source.symbols if s.kind == "section" and s.start == number), None)
    if section is None:
        return number, number
    has_gap_above = number > 1 and not source.lines[number - 2].strip()
    return number - has_gap_above, section.end


def _is_all_that_is_meant(task: Task, symbol: Symbol) -> bool:
    """ "Remove the print from load" names a function too. What follows "from" or "in" stays."""
    before = task.text.partition(symbol.name)[0].lower().split()[-3:]
    return not {*_WITHIN, "of"} & {*before} and f"{symbol.name}'s" not in task.text


async def _remove_definition(run: Run, symbol: Symbol) -> Outcome | None:
    source = Source.load(run, symbol.path)
    first, last = symbol.start, symbol.end
    if source.language and (use := _use_of(run, symbol)):
        raise ToolError(f"{symbol.name} is still used at {use}.")
    if any(
        other.start == first and other.qualified != symbol.qualified for other in source.symbols
    ):
        return None
    if source.language:
        while (
            first > 1
            and source.lines[first - 2].strip()
            and trees.is_remark(source.lines[first - 2])
        ):
            first -= 1
        while first > 1 and not source.lines[first - 2].strip() and last - first > 0:
            first -= 1
    edit = source.replacing(first, last, [])
    if trees.flaw(edit) and first > 1:  # The last key of a JSON object leaves a comma behind.
        edit = source.replacing(first - 1, last, [source.lines[first - 2].removesuffix(",")])
    return None if trees.flaw(edit) else await apply(run, edit)


def _use_of(run: Run, symbol: Symbol) -> str | None:
    for path in run.executor.context.index.mentions(symbol.name):
        source = Source.load(run, path)
        for node in trees.identifiers(source, symbol.name, 1, len(source.lines)):
            line = node.start_point.row + 1
            if path != symbol.path or not symbol.start <= line <= symbol.end:
                return f"{path}:{line}"
    return None
