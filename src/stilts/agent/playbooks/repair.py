"""Mending a fault: show it with a check, rank the lines, and try candidates until one passes."""

import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace

from stilts.agent.playbooks.change import change
from stilts.agent.playbooks.faults import naturalness
from stilts.agent.playbooks.faults.example import example_check
from stilts.agent.playbooks.faults.proposals import Proposer
from stilts.agent.playbooks.faults.suspects import Suspect, suspects
from stilts.agent.playbooks.faults.trials import Trials, quietly
from stilts.agent.playbooks.steps import checks, report, trees
from stilts.agent.playbooks.steps.checks import Check, Result
from stilts.agent.playbooks.steps.source import Edit, Source, apply
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.run import Answer, Run
from stilts.knowledge.standing import is_test

_NATURAL = 0.5
_DOUBTFUL = 0.1
_DOUBT = "I am not sure that this is the real cause, so read the change."
_UNSHOWN = "No check showed the fault, so I cannot tell whether this mends it."
_SECONDS_FOR_A_BETTER = 25


async def repair(run: Run, task: Task) -> Answer | None:
    """None if no check shows a fault, so that there is nothing to try candidates against."""
    passed = []
    async for alternatives in _checks(run, task):
        began = time.monotonic()
        if tried := await checks.first_that_runs(run, alternatives):
            check, result = tried
            run.executor.turn.rollback()  # It was run to be watched, and not for its effects.
            if not result.passed:
                return await _mend(run, task, check, result, time.monotonic() - began)
            passed.append(check)
    if passed and not (task.symbols or task.homonyms or task.paths):
        return Answer.failure(
            f"`{passed[0].command}` passes, so I see no fault to mend. Give a command that fails,"
            " or a call and the result that it should have."
        )
    return None


async def repair_unchecked(run: Run, task: Task) -> Answer:
    result = await change(run, task)
    return replace(result, text=f"{result.text} {_UNSHOWN}") if result.status == "done" else result


async def _checks(run: Run, task: Task) -> AsyncIterator[list[Check]]:
    """What may show the fault, the most particular first, each with its ways to be run."""
    if command := checks.named_command(run, task):
        yield [command]
    if example := await example_check(run, task):
        yield [example]
    if not command:
        yield checks.named_scripts(run, task)
        yield checks.project_checks(run, task.files)


async def _mend(run: Run, task: Task, check: Check, failure: Result, seconds: float) -> Answer:
    with quietly(run):
        ranked = await suspects(run, task, check, failure)
    tests = [path for path in task.files if is_test(path) and path in failure.output]
    test_text = "\n".join([check.code, task.text, *(Source.load(run, t).text for t in tests[:3])])
    deadline = time.monotonic() + run.settings.repair_seconds
    # A wrong candidate may loop for ever.
    trials = Trials(run, check, test_text, 2 + 3 * seconds, deadline)
    proposer = Proposer(run, ranked, _symptom(task, failure), failure.gist)
    best, odds = await _search(run, trials, proposer)
    if best:
        checks.allowed(await apply(run, best))
        summary = report.changes(run)
        if (await check.run(run)).passed:
            doubt = f" {_DOUBT}" * (odds < _DOUBTFUL)
            return Answer(f"{summary}\n`{check.command}` failed before, and passes now.{doubt}")
    return Answer.failure(
        f"I could not make `{check.command}` pass.", _lessons(failure, ranked, trials.count)
    )


async def _search(run: Run, trials: Trials, proposer: Proposer) -> tuple[Edit | None, float]:
    """The first edit that passes and reads well. One that reads oddly waits for a better."""
    best, best_odds = None, 0.0
    async for proposed in proposer.edits():
        edit = trees.with_imports(proposed)
        if await trials.passes(edit):
            is_judged = run.settings.uses("naturalness")
            odds = await naturalness.odds_of(run, edit, proposer.symptom) if is_judged else 1
            odds /= 1 + trials.doctests_left
            if best is None:
                trials.deadline = min(trials.deadline, time.monotonic() + _SECONDS_FOR_A_BETTER)
            if best is None or odds > best_odds:
                best, best_odds = edit, odds
        if best_odds >= _NATURAL or trials.out_of_time:
            break
    return best, best_odds


def _symptom(task: Task, failure: Result) -> str:
    """The request, if it is short, and the lines of the output that say what is wrong."""
    complaints = [line for line in failure.complaints if "assert" in line and "(" in line][:1]
    said = task.text.partition("\n")[0][:200]
    return "\n".join(dict.fromkeys([said, *complaints, failure.gist]))


def _lessons(failure: Result, ranked: Sequence[Suspect], tried: int) -> str:
    places = dict.fromkeys(
        f"{s.function.qualified} ({s.source.path}:{s.function.start})"
        if s.function
        else f"{s.source.path}:{s.number}"
        for s in ranked
    )
    where = f"The fault is likeliest in {', '.join(list(places)[:3])}." if places else ""
    return " ".join(
        [f"It fails with: {failure.gist}\n{where}".strip(), f"I tried {tried} changes."]
    )
