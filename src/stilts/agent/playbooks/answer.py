"""Questions about code: where something is, what it is set to, and how it works."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from stilts.agent.narrow import Question, extract
from stilts.agent.playbooks.steps import (
    bindings,
    evidence,
    grounding,
    literals,
    locating,
    raising,
    search,
)
from stilts.agent.playbooks.steps.source import CALLABLE, Source
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.record import cite
from stilts.agent.run import Answer, Run
from stilts.knowledge.index import Passage
from stilts.knowledge.standing import is_test
from stilts.knowledge.terms import match, terms

_EXPLAIN = Question(
    "Explain from the excerpts alone, in a few plain sentences. Copy names exactly."
)
_SNIPPET_CHARS = (420, 240, 200, 160)
_EXPLAINED_CHARS = (1400, 600, 400)
_IN_THE_RUNNING = 0.35
_SURELY = 0.7
_SHOWN_CALLERS = 3
_FEW = 10
_UNMATCHED = 0.6
"""Beside the best match, the standing of a neighbour that the search did not find."""
_OF_A_DEFINITION = "file module class function define definition declare live locate implement"
_WHERE_DONE = re.compile(
    r"^where\b.*\b(?:done|handled|implemented|checked|validated|computed|happens?)\b", re.IGNORECASE
)
_BETTER_COVERAGE = 0.12
_TELLING_BYTES = 20_000
"""In less text than this, a word may be missing by chance."""


@dataclass(frozen=True)
class _Findings:
    passages: Sequence[Passage]
    searched: Sequence[Passage]
    """As the search gave them, with the members of a named class apart."""
    sought: search.Sought
    is_weak: bool
    """Little of the question is in them."""


async def answer(run: Run, task: Task) -> Answer:
    if raised := raising.exception_of(run, task):
        return raised
    found = await _gather(run, task)
    if isinstance(found, Answer):
        return found
    if _WHERE_DONE.search(task.text) and not task.symbols:
        found = replace(found, sought=found.sought.as_code())
    odds, wants_code, result = found.sought.odds, found.sought.definition, None
    if wants_code < 0.5 or task.symbols:
        result = await _value(run, task, found, is_number=odds["number"] > max(0.2, wants_code))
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
    found = await _gather(run, task)
    if isinstance(found, Answer):
        return found
    best, *others = found.passages
    passages = _distinct([best, *_called_by(run, best), *others])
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
    run: Run, task: Task, found: _Findings, among: Sequence[Passage]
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
            search.definition(run, symbol).model_copy(update={"score": _UNMATCHED})
            for path in list(dict.fromkeys(passage.path for passage in passages))[:2]
            for symbol in run.executor.context.index.symbols(path)[: max(_FEW - len(passages), 0)]
            if (path, symbol.qualified) not in known
        ),
    ]


def _users(task: Task, found: _Findings) -> list[Passage]:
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


async def _file(run: Run, task: Task, found: _Findings) -> Answer | None:
    odds = await locating.files(run, task.text, found.passages)
    best = {passage.path: passage for passage in reversed(found.passages)}
    return grounding.with_rivals(
        [
            (path, p.symbol and f"See `{p.symbol}`.", cite(path, p.start, p.end), chance)
            for path, chance in odds.items()
            for p in [best[path]]
        ]
    )


async def _value(run: Run, task: Task, found: _Findings, is_number: bool) -> Answer | None:
    """A number that is asked for, or else a setting whose whole name the question spells out."""

    def fits(binding: bindings.Binding) -> bool:
        if is_number:
            is_plain = binding.is_declared or not any(map(str.isalpha, binding.value))
            return is_plain and len(binding.name) > 2 and bool(literals.numbers(binding.value))
        words = [word for word in terms(binding.name) if word != "default"]
        is_spelled = len(words) > 1 and all(match(word, task.text) for word in words)
        return binding.is_declared and is_spelled and binding.value not in ("None", "null")

    places = locating.outside_tests(task.text, found.passages)
    scores = bindings.ranked(run, places, task.text, found.sought.words)
    named = {symbol.name for symbol in task.symbols}
    scores = {
        binding: score * (1 + (not named.isdisjoint(binding.scope.split("."))))
        for binding, score in scores.items()
        if fits(binding)
    }
    scores = dict(sorted(scores.items(), key=lambda entry: -entry[1]))
    if not any(scores.values()):
        return None
    first, best = next(iter(scores.items()))
    if is_number and task.is_small and match(first.name, task.text) < 0.5:
        scores = {binding: max(score, _UNMATCHED * best) for binding, score in scores.items()}
    odds = await bindings.likeliest(run, scores, task.text)
    if is_number and (stated := await _stated(run, task, found, next(iter(odds)))):
        return stated
    if lacking := _lacking(run, task, found, odds):
        return grounding.not_found(f"no setting here is about {lacking}.")
    return grounding.with_rivals(
        [
            (
                f"`{b.name} = {b.value}` in {b.scope or b.source.path}",
                "",
                f"{b.source.path}:{b.number}",
                p,
            )
            for b, p in odds.items()
        ]
    )


def _lacking(run: Run, task: Task, found: _Findings, rivals: Iterable[bindings.Binding]) -> str:
    """A sought word that no file holds, if the settings that were found owe nothing to the rest."""
    words = found.sought.words
    is_related = any(match(words, f"{b.label} {bindings.remarks(b)}") for b in rivals)
    if is_related or task.symbols or task.size < _TELLING_BYTES:
        return ""
    mentions = run.executor.context.index.mentions
    return next((w for w in words.split() if match(w, task.text) and not mentions(w)), "")


async def _stated(run: Run, task: Task, found: _Findings, rival: bindings.Binding) -> Answer | None:
    """A figure in a message or a condition, whose line fits the question better than a setting."""
    snippets = [
        evidence.Snippet(passage.path, [evidence.Line(text.strip(), number)], symbol=passage.symbol)
        for passage in found.searched[:3]
        for number, text in enumerate(passage.text.split("\n"), passage.start)
        if literals.numbers(text) and rival.value not in text and ">>>" not in text
    ]

    def fit(snippet: evidence.Snippet) -> float:
        return match(task.text, f"{snippet.symbol} {snippet.lines[0].text}")

    to_beat = match(task.text, f"{rival.label} {bindings.remarks(rival)}") + _BETTER_COVERAGE
    best = max(snippets, key=fit, default=None)
    if best and fit(best) > to_beat and not is_test(best.path):
        return await grounding.short_answer(run, task.text, [best], tries=1)
    return None


async def _in_words(run: Run, task: Task, found: _Findings) -> Answer:
    query = f"{task.text} {found.sought.words}"
    sizes = [chars * evidence.room(run) for chars in _SNIPPET_CHARS]
    close = [passage for passage in found.passages if passage.score >= _IN_THE_RUNNING]
    first = _cut(close[: len(task.symbols) or None], query, sizes)
    if found.sought.odds["function"] > 0.5:
        first += _callers(run, task)
    wider = _cut(found.passages, query, [3 * sizes[0], *sizes[:2]], whole=True)
    return (
        await grounding.short_answer(run, task.text, first)
        or await grounding.short_answer(run, task.text, wider)
        or grounding.closest(task.text, first)
    )


async def _gather(run: Run, task: Task) -> _Findings | Answer:
    """The passages to answer from, or the reason why there are none."""
    if task.missing_paths and not task.paths:
        return grounding.not_found(f"there is no file {task.missing_paths[0]} in this folder.")
    absent = [name for name in task.unknown_names if _is_surely_code(name, task.text)]
    if absent and not task.symbols:
        return grounding.not_found(f"no file in this folder mentions {absent[0]}.")
    sought = await search.sought(run, task.text)
    named = [search.definition(run, symbol) for symbol in task.symbols]
    searched = await search.passages(run, task, sought.words)
    passages = _distinct([*named, *searched])
    passages = passages or [_opening(run, path) for path in task.paths]
    coverage = max((passage.coverage for passage in passages[:5]), default=0)
    unknown = run.executor.context.index.unknown_words(
        " ".join([sought.words or task.text, *literals.proper_names(task.text)])
    )
    unknown = [word for word in unknown if match(word, task.text) and terms(word)]
    lacks_a_name = any(word not in task.text for word in unknown if word in task.text[1:].lower())
    enough = 0.8 if lacks_a_name else 0.6 if unknown else 0.3
    is_weak = not (named or task.paths) and coverage < enough
    if not passages or (is_weak and (not task.is_small or lacks_a_name or coverage < 0.1)):
        missing = " or ".join(unknown) or sought.words or task.text
        return grounding.not_found(f"nothing in this folder matches {missing}.")
    return _Findings(passages, searched, sought, is_weak)


def _opening(run: Run, path: str) -> Passage:
    lines = Source.load(run, path).between(1, 40)
    return Passage(path=path, start=1, end=len(lines), text="\n".join(lines), score=1)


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


def _cut(
    passages: Sequence[Passage], query: str, sizes: Sequence[int], *, whole: bool = False
) -> list[evidence.Snippet]:
    sized = zip(passages, sizes, strict=False)
    return [evidence.from_passage(p, query, chars, whole=whole) for p, chars in sized]
