"""Requests that need no search: general questions, small talk, piped text and plain commands."""

import re
import shutil

from stilts.agent.loop import FreeLoop
from stilts.agent.playbooks.steps import checks, literals, parts
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.run import Answer, Run
from stilts.agent.system import SYSTEM, SYSTEM_WITHOUT_TOOLS
from stilts.core.markdown import fenced

_SHOWN_LINES = 20
_WITH_AN_OPTION = re.compile(r"\S+:? ((\S+)(?: \w+)? --?\w.*)")


async def reply(run: Run, _task: Task | None = None) -> Answer:
    if run.system.startswith(SYSTEM):
        run.system = SYSTEM_WITHOUT_TOOLS
    if not (run.prompt.material or run.log.attachments):
        run.notify("Answering from the model's own knowledge, not from your files.")
    answer = await FreeLoop(run, []).answer()
    return Answer(answer.text, (), answer.status, answer.error)


async def run_command(run: Run, task: Task) -> Answer | None:
    named = checks.named_command(run, task)
    quoted = [
        checks.Check(text) for text in literals.quotations(task.text) if f"`{text}`" in task.text
    ]
    options = [named] if named else quoted[:1] or _typed(task) or checks.named_scripts(run, task)
    if not options and any(word.startswith("test") for word in task.text.lower().split()):
        options = checks.project_checks(run, task.files)
    if not (tried := await checks.first_that_runs(run, options)):
        return None
    check, result = tried
    ending = "\n".join(result.output.strip().split("\n")[-_SHOWN_LINES:])
    ending = ending and fenced(ending)
    if result.passed:
        return Answer(f"`{check.command}` succeeded.\n{ending}".strip())
    return Answer.failure(f"`{check.command}` failed.", ending)


def _typed(task: Task) -> list[checks.Check]:
    """All that follows the verb, if that is a program with an option, and no prose."""
    found = _WITH_AN_OPTION.fullmatch(task.text.strip())
    is_alone = len(parts.clauses(task.text)) == 1
    return [checks.Check(found[1])] if found and is_alone and shutil.which(found[2]) else []
