"""Where in the workspace a change belongs."""

import re
from pathlib import PurePosixPath

from stilts.agent.playbooks.steps import literals, search
from stilts.agent.playbooks.steps.source import CALLABLE, Source
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.run import Run
from stilts.knowledge.documents.reading import is_prose
from stilts.knowledge.index import Passage, Symbol
from stilts.knowledge.standing import is_test
from stilts.knowledge.tables.loading import is_table
from stilts.knowledge.terms import terms
from stilts.knowledge.words import is_common
from stilts.workspace.syntax import language_of

_SMALL_FILE_LINES = 120
_ENOUGH_COVERAGE = 0.2
_TELLING_CHARS = 12
_OF_WRITING = re.compile(
    r"\b(?:docs?|document\w*|guide|manual|instructions|notes?|mention\w*|says?|typos?|wording"
    r"|section|heading|paragraph|sentence|bullet)\b",
    re.IGNORECASE,
)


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
    if not task.paths and any(map(language_of, task.files)):
        found = [passage for passage in found if not _only_describes(passage, task.text)]
    # An everyday word that is also a name counts as one only if the search thinks so too.
    ranked = [(passage.path, passage.symbol) for passage in found[:3]]
    named += [
        symbol
        for symbol in task.homonyms
        if symbol.kind in (*CALLABLE, "class")
        and (not task.paths or symbol.path in task.paths)
        and ((symbol.path, symbol.qualified) in ranked or _is_distinctive(symbol))
    ]
    # An error is named as what a function is to raise, far more often than to be changed itself.
    named.sort(key=lambda symbol: symbol.name.endswith(("Error", "Exception")))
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


def _only_describes(passage: Passage, request: str) -> bool:
    """A manual or a table shares words with a request about code, and changing it mends nothing."""
    path = PurePosixPath(passage.path)
    may_configure = path.suffix in (".json", ".txt")
    if may_configure or not (is_prose(passage.path) or is_table(passage.path)):
        return False
    title = passage.symbol.rpartition(".")[2]
    is_quoted = any(text in passage.text for text in literals.quotations(request))
    is_named = not set(terms(f"{path.stem} {title}")).isdisjoint(terms(request))
    return not (is_named or is_quoted or _OF_WRITING.search(request))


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
