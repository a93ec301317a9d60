"""Finding the passages that a request is about."""

from collections.abc import Sequence

from stilts.agent.narrow import Question, write
from stilts.agent.playbooks.steps.source import Source
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.run import Run
from stilts.knowledge.index import Passage, Symbol
from stilts.tools.code import Found

_KEYWORDS = Question(
    "Write the few words to search the files for. Leave out small talk.",
    [
        ("Sorry to bother you, but which bit of the app signs the cookies?", "Search: sign cookie"),
        ("How long before an idle worker is shut down here?", "Search: worker idle timeout"),
        (
            "My boss wants to know if the contract lets us leave early. Can you look?",
            "Search: early termination",
        ),
        ("Pages are too short, let's show 40 rows on each.", "Search: page size rows"),
    ],
    opening="Search:",
)
_RESULTS = 12
_KEYWORD_WEIGHT = 0.7


async def keywords(run: Run, text: str) -> str:
    """The request without its small talk, in the model's words. Empty if that aid is off."""
    if not run.settings.uses("keywords"):
        return ""
    return (await write(run, _KEYWORDS.about(text), max_tokens=16, stop=("\n",)) or "").strip()


async def passages(run: Run, task: Task, words: str = "") -> list[Passage]:
    """Best first, from the named files if there are any. Scores are shares of the best."""
    merged: dict[tuple[str, int], Passage] = {}
    for query, weight in ((task.text, 1.0), (words, _KEYWORD_WEIGHT)):
        found = await _search(run, query, task.paths) if query else []
        best = max((passage.score for passage in found), default=0) or 1
        for passage in found:
            score, coverage = weight * passage.score / best, passage.coverage
            if earlier := merged.get((passage.path, passage.start)):
                score, coverage = score + earlier.score, max(coverage, earlier.coverage)
            update = {"score": score, "coverage": coverage}
            merged[passage.path, passage.start] = passage.model_copy(update=update)
    top = max((passage.score for passage in merged.values()), default=0) or 1
    ranked = sorted(merged.values(), key=lambda passage: -passage.score)
    return [passage.model_copy(update={"score": passage.score / top}) for passage in ranked]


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
