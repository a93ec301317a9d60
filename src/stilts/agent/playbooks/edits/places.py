"""Where in the workspace a change belongs."""

from stilts.agent.playbooks.steps import search
from stilts.agent.playbooks.steps.source import CALLABLE, Source
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.run import Run
from stilts.knowledge.index import Passage, Symbol
from stilts.knowledge.standing import is_test
from stilts.knowledge.words import is_common
from stilts.workspace.syntax import language_of

_SMALL_FILE_LINES = 120
_ENOUGH_COVERAGE = 0.2
_TELLING_CHARS = 12


async def places(run: Run, task: Task) -> list[Passage]:
    """Best first: the definitions that the request quotes from or names, then a search's finds."""
    if quoted := _quoted_from(run, task):
        return [search.definition(run, symbol) for symbol in quoted]
    named = [s for s in task.symbols if not task.paths or s.path in task.paths]
    if named and any(symbol.kind != "class" for symbol in named):
        return [search.definition(run, symbol) for symbol in named]
    found = await search.passages(run, task)
    found = [p for p in found if task.paths or task.is_small or p.coverage >= _ENOUGH_COVERAGE]
    found = [p for p in found if task.paths or not is_test(p.path)] or found
    # An everyday word that is also a name counts as one only if the search thinks so too.
    ranked = [(passage.path, passage.symbol) for passage in found[:3]]
    named += [
        symbol
        for symbol in task.homonyms
        if symbol.kind in (*CALLABLE, "class")
        and (not task.paths or symbol.path in task.paths)
        and ((symbol.path, symbol.qualified) in ranked or _is_distinctive(symbol))
    ]
    whole_files = [Source.load(run, path) for path in task.paths]
    return [
        *(search.definition(run, symbol) for symbol in named),
        *found,
        *(
            Passage(path=source.path, start=1, end=len(source.lines), text=source.text)
            for source in whole_files
            if 0 < len(source.lines) <= _SMALL_FILE_LINES
        ),
    ]


def _quoted_from(run: Run, task: Task) -> list[Symbol]:
    """The functions whose lines stand in it, as in a traceback, the last of them first."""
    sources = [Source.load(run, p) for p in task.paths if language_of(p) and not is_test(p)]
    found = [
        function
        for quoted in reversed([line.strip() for line in task.text.split("\n")])
        if len(quoted) >= _TELLING_CHARS
        for source in sources
        if quoted in source.text
        for number, line in enumerate(source.lines, 1)
        if line.strip() == quoted and (function := source.function_at(number))
    ]
    return list(dict.fromkeys(found))


def _is_distinctive(symbol: Symbol) -> bool:
    return symbol.kind != "method" and not is_common(symbol.name) and not is_test(symbol.path)
