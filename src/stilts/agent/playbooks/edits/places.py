"""Where in the workspace a change belongs."""

from stilts.agent.playbooks.steps import search
from stilts.agent.playbooks.steps.source import Source
from stilts.agent.playbooks.steps.task import Task, is_test
from stilts.agent.run import Run
from stilts.knowledge.index import Passage

_SMALL_FILE_LINES = 120
_ENOUGH_COVERAGE = 0.2


async def places(run: Run, task: Task) -> list[Passage]:
    """Best first: the definitions that the request names, then what a search finds."""
    named = [s for s in task.symbols if not task.paths or s.path in task.paths]
    if named and any(symbol.kind != "class" for symbol in named):
        return [search.definition(run, symbol) for symbol in named]
    found = await search.passages(run, task)
    found = [p for p in found if task.paths or p.coverage >= _ENOUGH_COVERAGE]
    found = [p for p in found if task.paths or not is_test(p.path)] or found
    # A plain word that is also a name counts as one if the search thinks well of it too.
    ranked = [(passage.path, passage.symbol) for passage in found[:3]]
    named += [s for s in task.homonyms if (s.path, s.qualified) in ranked and s.kind != "key"]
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
