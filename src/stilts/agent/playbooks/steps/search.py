"""Finding the passages that a request is about."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from stilts.agent.narrow import Question, classify, write
from stilts.agent.playbooks.steps.source import Source
from stilts.agent.playbooks.steps.task import Task, shadows
from stilts.agent.run import Run
from stilts.knowledge.index import Passage, Symbol
from stilts.knowledge.standing import is_test
from stilts.knowledge.terms import match
from stilts.tools.code import Found
from stilts.workspace.syntax import language_of

_KINDS = ("function", "class", "parameter", "number", "file", "text")
_SYNONYMS = {"method": "function"} | dict.fromkeys(
    ("argument", "keyword", "option", "flag", "variable"), "parameter"
)
_SOUGHT = Question(
    """Write the search for each question: what kind of thing to find, and a few words.
function: a function
class: a class
parameter: an argument, option, flag or variable
number: a number
file: a file
text: anything else""",
    [
        (question, f"Find {search}")
        for question, search in (
            ("Sorry to bother you, but which bit signs the cookies?", "function: sign cookie"),
            ("How long before an idle worker is shut down here?", "number: worker idle timeout"),
            ("My boss asks if the contract lets us leave early.", "text: early termination"),
            ("Which module has the colour tables?", "file: color table"),
            ("how many rows go on a page unless I set it", "number: page size rows"),
            ("is there anything for drawing charts", "function: draw chart"),
            ("What does Invoice extend?", "text: Invoice base class"),
            ("What class talks to the mail server, and in what file?", "class: mail server"),
            ("What do I pass to make the download quiet?", "parameter: quiet silent download"),
            ("What port does the proxy listen on?", "number: proxy port"),
        )
    ],
    opening="Find",
)
_RESULTS = 16
_KEYWORD_WEIGHT = 0.5
_MODULE_WEIGHT = 0.6
_COVERED = 0.6
_CAPITALISED = re.compile(r"(?<=[\w,] )[A-Z]\w{2,}")


@dataclass(frozen=True)
class Sought:
    odds: Mapping[str, float]
    """Of each kind of answer: function, class, parameter, number, file or text."""
    words: str
    """The question without its small talk, in the model's words."""

    @property
    def definition(self) -> float:
        return self.odds["function"] + self.odds["class"]

    def as_code(self) -> "Sought":
        """With the odds of a value or a text given to a function."""
        values = ("parameter", "number", "text")
        moved = {"function": sum(self.odds[kind] for kind in ("function", *values))}
        return Sought({**self.odds, **dict.fromkeys(values, 0.0), **moved}, self.words)


async def sought(run: Run, question: str) -> Sought:
    odds = await classify(run, _SOUGHT.about(question), _KINDS, _SYNONYMS)
    if not run.settings.uses("keywords"):
        return Sought(odds, "")
    asked = _SOUGHT.about(question, f"Find {next(iter(odds))}:")
    words = (await write(run, asked, max_tokens=16, stop=("\n",)) or "").split()
    copied = {word for _, search in _SOUGHT.examples for word in search.split()}
    return Sought(odds, " ".join(w for w in words if w not in copied or match(w, question)))


async def passages(run: Run, task: Task, words: str = "") -> list[Passage]:
    """Best first, from the named files if there are any. Scores are shares of the best."""
    merged: dict[tuple[str, int], Passage] = {}
    searches = [(task.text, 1.0, task.paths), (words, _KEYWORD_WEIGHT, task.paths)]
    if modules := _modules_named(task):
        searches.append((task.text, _MODULE_WEIGHT, modules))
    for query, weight, paths in searches:
        found = await _search(run, query, paths) if query else []
        best = max((passage.score for passage in found), default=0) or 1
        for passage in found:
            score, coverage = weight * passage.score / best, passage.coverage
            if earlier := merged.get((passage.path, passage.start)):
                score, coverage = score + earlier.score, max(coverage, earlier.coverage)
            update = {"score": score, "coverage": coverage}
            merged[passage.path, passage.start] = passage.model_copy(update=update)
    top = max((passage.score for passage in merged.values()), default=0) or 1
    files = {path for path, _ in merged}
    live = [p for p in merged.values() if not any(shadows(file, p.path) for file in files)]
    ranked = sorted(live, key=lambda passage: -passage.score)
    return [passage.model_copy(update={"score": passage.score / top}) for passage in ranked]


async def is_covered(run: Run, text: str) -> bool:
    """Whether one passage of the project has most of its words."""
    found = await asyncio.to_thread(run.executor.context.index.search, text)
    return any(passage.coverage >= _COVERED for passage in found)


def _modules_named(task: Task) -> list[str]:
    """The one that a name with a capital stands for, as in "the Jira export" for _jira.py."""
    names = {name.lower() for name in _CAPITALISED.findall(task.text)}
    modules = [
        path
        for path in task.files
        if PurePosixPath(path).stem.strip("_").lower() in names
        if language_of(path) and not is_test(path)
    ]
    return modules if len(modules) == 1 and not (task.paths or task.symbols) else []


def definition(run: Run, symbol: Symbol) -> Passage:
    text = "\n".join(Source.load(run, symbol.path).between(symbol.start, symbol.end))
    fields = symbol.model_dump(exclude={"name", "qualified"})
    return Passage(**fields, text=text, symbol=symbol.qualified, score=1, coverage=1)


async def _search(run: Run, query: str, paths: Sequence[str]) -> list[Passage]:
    found: list[Passage] = []
    for scope in [{"path": path} for path in paths] or [{}]:
        outcome = await run.call("search_index", query=query, limit=_RESULTS, **scope)
        if isinstance(outcome.result.details, Found):
            found += outcome.result.details.passages
    return found
