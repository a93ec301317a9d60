"""Questions about code: where something is, what it is set to, and how it works."""

import re
from collections.abc import Sequence
from dataclasses import replace

from stilts.agent.narrow import Question, extract
from stilts.agent.playbooks.steps import (
    evidence,
    grounding,
    literals,
    locating,
    raising,
    search,
)
from stilts.agent.playbooks.steps.figures import setting_of
from stilts.agent.playbooks.steps.findings import UNMATCHED, Findings, distinct, gather
from stilts.agent.playbooks.steps.quoting import titled_part
from stilts.agent.playbooks.steps.source import CALLABLE, Source
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.record import cite
from stilts.agent.run import Answer, Run
from stilts.knowledge.index import Passage
from stilts.knowledge.terms import terms

_EXPLAIN = Question(
    "Explain from the excerpts alone, in a few plain sentences. Copy names exactly."
)
_SNIPPET_CHARS = (420, 240, 200, 160)
_EXPLAINED_CHARS = (1400, 600, 400)
_IN_THE_RUNNING = 0.35
_SURELY = 0.7
_SHOWN_CALLERS = 3
_FEW = 10
_OWN = ("self", "cls", "this")
_OF_A_DEFINITION = "file module class function define definition declare live locate implement"
_WHERE_DONE = re.compile(
    r"^where\b.*\b(?:(?:done|handled|implemented|checked|validated|computed|happens?)\b"
    r"|(?!defin|declar|stor|sav|locat|configur|document|list|cach|logg)\w{3,}ed\W*$)",
    re.IGNORECASE,
)


async def answer(run: Run, task: Task) -> Answer:
    if raised := raising.exception_of(run, task):
        return raised
    found = await gather(run, task)
    if isinstance(found, Answer):
        return found
    if _WHERE_DONE.search(task.text) and not task.symbols:
        found = replace(found, sought=found.sought.as_code())
    if quoted := titled_part(run, task, found):
        return quoted
    odds, wants_code, result = found.sought.odds, found.sought.definition, None
    if wants_code < 0.5 or task.symbols:
        result = await setting_of(run, task, found, is_number=odds["number"] > max(0.2, wants_code))
    if not result and odds["file"] > 0.5 and not task.paths:
        result = _homes(task) if task.symbols else await _file(run, task, found)
    if not result and wants_code + odds["file"] > odds["text"] + odds["parameter"]:
        if not task.symbols:
            result = await _definition(run, task, found, _with_neighbours(run, found.passages))
        elif odds["function"] > 0.5 and not any(s.kind in CALLABLE for s in task.symbols):
            result = await _definition(run, task, found, _users(task, found))
    result = result or await _in_words(run, task, found)
    if found.is_weak and grounding.is_confident(result):
        return replace(result, text=f"{grounding.UNSURE} {result.text}")
    return result


async def explain(run: Run, task: Task) -> Answer:
    if raised := raising.exception_of(run, task):
        return raised
    found = await gather(run, task)
    if isinstance(found, Answer):
        return found
    if quoted := titled_part(run, task, found):
        return quoted
    best, *others = found.passages
    passages = distinct([best, *_called_by(run, best), *others])
    snippets = _cut(passages, task.text, _EXPLAINED_CHARS * evidence.room(run), whole=True)
    opening = f"`{best.symbol or best.path}`"  # Or it may start by copying the code out.
    text = await extract(
        run,
        _EXPLAIN.about(grounding.posed(task.text, snippets), opening),
        lambda text: not grounding.unsupported(text, task.text, snippets),
        max_tokens=320,
        stop=("```",),
    )
    if text is None:
        return await _in_words(run, task, found)
    cited = tuple(cite(p.path, p.start, p.end) for p in passages[: len(snippets)])
    body, _, last = text.rpartition("\n")
    if body and last.endswith(":"):  # It announced the code at which it was stopped.
        text = body.rstrip()
    return Answer(f"{opening} {text}", cited)


async def _definition(
    run: Run, task: Task, found: Findings, among: Sequence[Passage]
) -> Answer | None:
    wants_class = found.sought.odds["class"] > _SURELY
    odds = await locating.definitions(run, task.text, among, wants_class=wants_class)
    return grounding.with_rivals(
        [
            (f"`{s.qualified}` in {s.path}", s.summary, cite(s.path, s.start, s.end), chance)
            for s, chance in odds.items()
        ]
    )


def _with_neighbours(run: Run, passages: Sequence[Passage]) -> list[Passage]:
    """Where a search finds few, the one that is meant may share no word with the question."""
    known = {(passage.path, passage.symbol) for passage in passages}
    return [
        *passages,
        *(
            search.definition(run, symbol).model_copy(update={"score": UNMATCHED})
            for path in list(dict.fromkeys(passage.path for passage in passages))[:2]
            for symbol in run.executor.context.index.symbols(path)[: max(_FEW - len(passages), 0)]
            if (path, symbol.qualified) not in known
        ),
    ]


def _users(task: Task, found: Findings) -> list[Passage]:
    """The functions that belong to a named class, or use a named class or constant."""
    return [
        passage
        for passage in found.searched
        if passage.kind in CALLABLE
        if any(literals.has_word(f"{passage.symbol} {passage.text}", s.name) for s in task.symbols)
    ]


def _homes(task: Task) -> Answer | None:
    """Where the named definitions are, if the question asks nothing else about them."""
    rest = set(terms(task.text)) - {term for s in task.symbols for term in terms(s.qualified)}
    if not rest <= set(terms(_OF_A_DEFINITION)):
        return None
    lines = [f"`{symbol.qualified}` is defined in {symbol.path}." for symbol in task.symbols]
    return Answer("\n".join(lines), tuple(cite(s.path, s.start, s.end) for s in task.symbols))


async def _file(run: Run, task: Task, found: Findings) -> Answer | None:
    odds = await locating.files(run, task.text, found.passages)
    best = {passage.path: passage for passage in reversed(found.passages)}
    return grounding.with_rivals(
        [
            (path, p.symbol and f"See `{p.symbol}`.", cite(path, p.start, p.end), chance)
            for path, chance in odds.items()
            for p in [best[path]]
        ]
    )


async def _in_words(run: Run, task: Task, found: Findings) -> Answer:
    query = f"{task.text} {found.sought.words}"
    sizes = [chars * evidence.room(run) for chars in _SNIPPET_CHARS]
    passages = locating.outside_tests(task.text, found.passages)
    close = [passage for passage in passages if passage.score >= _IN_THE_RUNNING] or passages
    first = _cut(close[: len(task.symbols) or None], query, sizes)
    if found.sought.odds["function"] > 0.5:
        first += _callers(run, task)
    wider = _cut(passages, query, [3 * sizes[0], *sizes[:2]], whole=True)
    return (
        await grounding.short_answer(run, task.text, first)
        or await grounding.short_answer(run, task.text, wider)
        or grounding.closest(task.text, first)
    )


def _callers(run: Run, task: Task) -> list[evidence.Snippet]:
    index = run.executor.context.index
    calls = [c for s in task.symbols if s.kind in CALLABLE for c in index.callers(s.name)]
    return [
        evidence.Snippet(
            call.path,
            [
                evidence.Line(call.caller.signature, call.caller.start),
                evidence.Line(Source.load(run, call.path).lines[call.line - 1].strip(), call.line),
            ],
            symbol=call.caller.qualified,
        )
        for call in calls[:_SHOWN_CALLERS]
        if call.caller
    ]


def _called_by(run: Run, passage: Passage) -> list[Passage]:
    index = run.executor.context.index
    symbol = index.symbol_at(passage.path, passage.start)
    callees = index.callees(symbol) if symbol and symbol.kind in CALLABLE else []
    # Calls are matched by bare name, so one on the same object is the surest.
    callees = [callee for callee in callees if callee != symbol]
    callees.sort(key=lambda c: not any(f"{own}.{c.name}(" in passage.text for own in _OWN))
    return [search.definition(run, callee) for callee in callees[:2]]


def _cut(
    passages: Sequence[Passage], query: str, sizes: Sequence[int], *, whole: bool = False
) -> list[evidence.Snippet]:
    sized = zip(passages, sizes, strict=False)
    return [evidence.from_passage(p, query, chars, whole=whole) for p, chars in sized]
