"""Mending a fault: show it with a check, rank the lines, and try candidates until one passes."""

import time
from collections.abc import Sequence

from stilts.agent.narrow import Question, choose
from stilts.agent.playbooks.faults.example import example_check
from stilts.agent.playbooks.faults.proposals import Proposer
from stilts.agent.playbooks.faults.suspects import Suspect, suspects
from stilts.agent.playbooks.faults.trials import Trials, quietly
from stilts.agent.playbooks.steps import checks, report
from stilts.agent.playbooks.steps.checks import Check, Result
from stilts.agent.playbooks.steps.source import Edit, Source, apply
from stilts.agent.playbooks.steps.task import Task, is_test
from stilts.agent.playbooks.steps.unit import Unit
from stilts.agent.run import Answer, Run

_PREFER = Question("Pick the line that the code should have.", opening="Line:")
_SHOWN_COMPLAINTS = 2


async def repair(run: Run, task: Task) -> Answer | None:
    """None if no check shows a fault, so that there is nothing to try candidates against."""
    passed = []
    async for alternatives in _checks(run, task):
        began = time.monotonic()
        if tried := await checks.first_that_runs(run, alternatives):
            check, result = tried
            if not result.passed:
                return await _mend(run, task, check, result, time.monotonic() - began)
            passed.append(check)
    if passed and not (task.symbols or task.homonyms or task.paths):
        return Answer.failure(
            f"`{passed[0].command}` passes, so I see no fault to mend. Give a command that fails,"
            " or a call and the result that it should have."
        )
    return None


async def _checks(run: Run, task: Task):  # type: ignore[no-untyped-def]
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
    symptom = _symptom(task, failure)
    async for rivals in Proposer(run, ranked, symptom).rounds():
        if passing := await trials.passing(rivals):
            checks.allowed(await apply(run, await _preferred(run, passing, symptom)))
            summary = report.changes(run)
            if (await check.run(run)).passed:
                return Answer(f"{summary}\n`{check.command}` failed before, and passes now.")
            run.executor.turn.rollback()
        if trials.out_of_time:
            break
    return Answer.failure(
        f"I could not make `{check.command}` pass.", _lessons(failure, ranked, trials.count)
    )


def _symptom(task: Task, failure: Result) -> str:
    """The request, if it is short, and the lines of the output that say what is wrong."""
    complaints = [line for line in failure.complaints if "assert" in line and "(" in line][:1]
    said = task.text.partition("\n")[0][:200]
    return "\n".join(dict.fromkeys([said, *complaints, failure.gist]))


async def _preferred(run: Run, passing: Sequence[Edit], symptom: str) -> Edit:
    by_line = {" ".join(" ".join(edit.added).split()): edit for edit in reversed(passing)}
    source, number = passing[0].before, passing[0].span[0] + 1
    unit: Unit = Suspect(source, number).unit
    options = list(reversed(by_line))
    question = _PREFER.about("\n".join([unit.fenced(), symptom, "Choose from:", *options]))
    return by_line[next(iter(await choose(run, question, options)))]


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
