"""Answering a question with the value of a setting, or with a figure in the code."""

from collections.abc import Iterable

from stilts.agent.playbooks.steps import bindings, evidence, grounding, literals, locating
from stilts.agent.playbooks.steps.findings import UNMATCHED, Findings
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.run import Answer, Run
from stilts.knowledge.standing import is_test
from stilts.knowledge.terms import match, terms

_BETTER_COVERAGE = 0.12
_TELLING_BYTES = 20_000
"""In less text than this, a word may be missing by chance."""


async def setting_of(run: Run, task: Task, found: Findings, is_number: bool) -> Answer | None:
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
        scores = {binding: max(score, UNMATCHED * best) for binding, score in scores.items()}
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


def _lacking(run: Run, task: Task, found: Findings, rivals: Iterable[bindings.Binding]) -> str:
    """A sought word that no file holds, if the settings that were found owe nothing to the rest."""
    words = found.sought.words
    is_related = any(match(words, f"{b.label} {bindings.remarks(b)}") for b in rivals)
    if is_related or task.symbols or task.size < _TELLING_BYTES:
        return ""
    mentions = run.executor.context.index.mentions
    return next((w for w in words.split() if match(w, task.text) and not mentions(w)), "")


async def _stated(run: Run, task: Task, found: Findings, rival: bindings.Binding) -> Answer | None:
    """A figure in a message or a condition, whose line fits the question better than a setting."""
    snippets = [
        evidence.Snippet(passage.path, [evidence.Line(text.strip(), number)], symbol=passage.symbol)
        for passage in found.searched[:3]
        for number, text in enumerate(passage.text.split("\n"), passage.start)
        if literals.numbers(text) and not literals.has_word(text, rival.value)
        if ">>>" not in text
    ]

    def fit(snippet: evidence.Snippet) -> float:
        return match(task.text, f"{snippet.symbol} {snippet.lines[0].text}")

    to_beat = match(task.text, f"{rival.label} {bindings.remarks(rival)}") + _BETTER_COVERAGE
    best = max(snippets, key=fit, default=None)
    if best and fit(best) > to_beat and not is_test(best.path):
        return await grounding.short_answer(run, task.text, [best], tries=1)
    return None
