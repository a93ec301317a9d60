"""Making a change: pick the kind of edit, make it, and keep it only if nothing breaks."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import replace

from stilts.agent.executor import Outcome
from stilts.agent.playbooks.edits.addition import add_definition, create_file
from stilts.agent.playbooks.edits.documenting import document
from stilts.agent.playbooks.edits.kinds import Kind, kinds_to_try
from stilts.agent.playbooks.edits.line import add_line
from stilts.agent.playbooks.edits.removal import remove
from stilts.agent.playbooks.edits.rename import make_private, rename
from stilts.agent.playbooks.edits.requirement import set_requirement
from stilts.agent.playbooks.edits.rewrite import rewrite
from stilts.agent.playbooks.edits.testing import add_test
from stilts.agent.playbooks.edits.value import set_value
from stilts.agent.playbooks.edits.wording import reword
from stilts.agent.playbooks.steps import checks, report
from stilts.agent.playbooks.steps.source import Source
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.run import Answer, Run
from stilts.knowledge.standing import is_test

_EDITS: dict[Kind, Callable[[Run, Task], Awaitable[Outcome | None]]] = {
    "value": set_value,
    "behavior": rewrite,
    "function": add_definition,
    "line": add_line,
    "file": create_file,
    "rename": rename,
    "removal": remove,
}
_PLAIN_EDITS = (add_test, document, make_private, set_requirement, reword)
"""Each knows its own requests by what they name, and leaves the others alone."""


async def change(run: Run, task: Task) -> Answer:
    problem, rejected = "", None
    is_first_part = not run.executor.turn.changed  # A rejected edit takes earlier parts with it.
    async for outcome in _attempts(run, task):
        if not checks.allowed(outcome).ok:
            problem = f" {outcome.result.text}"
            continue
        result = await _verified(run, task)
        if result.status == "done" or not is_first_part:
            return result
        rejected = rejected or result
    return rejected or Answer.failure(
        f"I could not make this change.{problem} Name the file or function and what it should"
        " become, or use a larger model."
    )


async def _attempts(run: Run, task: Task) -> AsyncIterator[Outcome]:
    for edit in _PLAIN_EDITS:
        if outcome := await edit(run, task):
            yield outcome
            return
    for kind in await kinds_to_try(run, task):
        if outcome := await _EDITS[kind](run, task):
            yield outcome


async def _verified(run: Run, task: Task) -> Answer:
    """Run the project's tests. If they fail, see whether they did so before the change too."""
    turn, summary = run.executor.turn, report.changes(run)
    if new_tests := await _new_tests(run, task):
        return Answer(f"{summary}\n{new_tests}")
    root = run.executor.context.workspace.root
    edited = [Source.load(run, path) for path in turn.changed if (root / path).is_file()]
    was_moved = len(edited) < len(turn.changed)
    tried = None
    if run.settings.uses("verify") and any(source.language for source in edited):
        options = checks.project_checks(run, task.files) + checks.imports(edited, task.files)
        with suppress(checks.DeniedError):
            tried = await checks.first_that_runs(run, options)
    if tried is None or (tried[0].code and tried[1].passed):
        return Answer(f"{summary}\nNo tests were run on it.")
    check, result = tried
    if result.passed:
        return Answer(f"{summary}\n`{check.command}` still passes.")
    turn.rollback()
    before = None if was_moved else await check.run(run)
    if before is None or before.passed or len(result.complaints) > len(before.complaints):
        return Answer.failure(f"With this change, `{check.command}` fails: {result.gist}.", summary)
    for source in edited:
        checks.allowed(await run.call("write_file", path=source.path, content=source.text))
    return Answer(f"{summary}\n`{check.command}` fails, as it did before: {before.gist}")


async def _new_tests(run: Run, task: Task) -> str | None:
    """How a new test file ends. It stays if it fails, as the fault may be in what it tests."""
    changed = list(run.executor.turn.changed)
    are_new = all(is_test(path) and path not in task.files for path in changed)
    if not (are_new and run.settings.uses("verify")):
        return None
    options = checks.named_scripts(run, replace(task, paths=changed))
    with suppress(checks.DeniedError):
        if tried := await checks.first_that_runs(run, options):
            check, result = tried
            if result.passed:
                return f"`{check.command}` passes."
            return f"`{check.command}` fails: {result.gist}\nThe new tests may be wrong."
    return None
