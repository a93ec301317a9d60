"""Questions about code: where something is, what it is set to, and how it works."""

from collections.abc import Sequence

from stilts.agent.narrow import Question, extract
from stilts.agent.playbooks.steps import evidence, grounding, literals, search
from stilts.agent.playbooks.steps.source import CALLABLE
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.record import cite
from stilts.agent.run import Answer, Run
from stilts.knowledge.index import Passage

_ENOUGH_COVERAGE = 0.5
_SNIPPET_CHARS = (420, 240, 200, 160, 160)
_EXPLAINED_CHARS = (1400, 600, 400)
_EXPLAIN = Question(
    "Explain from the excerpts alone, in a few plain sentences. Copy names exactly."
)


async def answer(run: Run, task: Task) -> Answer:
    found = await _gather(run, task)
    if isinstance(found, Answer):
        return found
    sizes = [chars * evidence.room(run) for chars in _SNIPPET_CHARS]
    first = _cut(found, task, sizes)
    wider = _cut(found, task, [3 * sizes[0], 2 * sizes[0]])
    return (
        await grounding.short_answer(run, task.text, first)
        or await grounding.short_answer(run, task.text, wider)
        or grounding.closest(task.text, first)
    )


async def explain(run: Run, task: Task) -> Answer:
    found = await _gather(run, task)
    if isinstance(found, Answer):
        return found
    found = _distinct([found[0], *_called_by(run, found[0]), *found[1:]])
    snippets = _cut(found, task, _EXPLAINED_CHARS * evidence.room(run))
    text = await extract(
        run,
        _EXPLAIN.about(grounding.posed(task.text, snippets)),
        lambda text: not grounding.unsupported(text, task.text, snippets),
        max_tokens=320,
        stop=("```",),
    )
    if text is None:
        return await answer(run, task)
    return Answer(text, tuple(cite(p.path, p.start, p.end) for p in found[: len(snippets)]))


async def _gather(run: Run, task: Task) -> list[Passage] | Answer:
    """The passages to answer from, or the reason why there are none."""
    if task.missing_paths and not task.paths:
        return grounding.not_found(f"there is no file {task.missing_paths[0]} in this folder.")
    absent = [name for name in task.unknown_names if _is_surely_code(name, task.text)]
    if absent and not task.symbols:
        return grounding.not_found(f"no file in this folder mentions {absent[0]}.")
    words = "" if task.symbols else await search.keywords(run, task.text)
    found = await search.passages(run, task, words)
    found = _distinct([*(search.definition(run, symbol) for symbol in task.symbols), *found])
    if not found and task.paths:
        found = await search.passages(run, task, " ".join(task.paths))
    coverage = max((passage.coverage for passage in found[: len(_SNIPPET_CHARS)]), default=0)
    if not found or (coverage < _ENOUGH_COVERAGE and not task.paths):
        return grounding.not_found(f'nothing in this folder matches "{words or task.text}".')
    return found


def _is_surely_code(name: str, text: str) -> bool:
    """GitHub and macOS have the shape of identifiers, so the shape alone is not enough."""
    return "_" in name or name in literals.quotations(text) or f"{name}(" in text or len(name) > 11


def _called_by(run: Run, passage: Passage) -> list[Passage]:
    index = run.executor.context.index
    symbol = index.symbol_at(passage.path, passage.start)
    callees = index.callees(symbol) if symbol and symbol.kind in CALLABLE else []
    return [search.definition(run, callee) for callee in callees[:2]]


def _distinct(passages: Sequence[Passage]) -> list[Passage]:
    kept: list[Passage] = []
    for passage in passages:
        if not any(k.path == passage.path and k.start <= passage.start <= k.end for k in kept):
            kept.append(passage)
    return kept


def _cut(passages: Sequence[Passage], task: Task, sizes: Sequence[int]) -> list[evidence.Snippet]:
    sized = zip(passages, sizes, strict=False)
    return [evidence.from_passage(passage, task.text, chars) for passage, chars in sized]
