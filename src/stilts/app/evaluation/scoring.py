"""Why an attempt fails. Every function here gives an empty text for a pass."""

import re
from pathlib import PurePosixPath

from stilts.app.evaluation.stage import Stage, failure
from stilts.app.evaluation.tasks import Task, TaskError

_MAX_ANSWER_CHARS = 1200

# A line or page number must not pass for the number that was asked for.
_REFERENCE = re.compile(
    r"""
      (?<=\w) (?<!\b\d) (?<!\b\d\d)  # Not 10:45,
        (?: :\d++ (?!\.\d) )+ (?:-\d+)?  # or image:3.2.
    | \b (?: lines? | pages? | p\. ) [ ]? \d+ (?:-\d+)?
    | \[\d+]
    """,
    re.I | re.X,
)
_DENIAL = re.compile(
    r"""
      not [ ] (?:\w+[ ]){0,2} (?: appear | contain | defined | exist | find | found | have
        | implement | include | mention | present | provid | say | specif | state | support )
    | n't [ ] (?:\w+[ ])? (?: appear | contain | defined | exist | find | have | include
        | mention | say )
    | no [ ] (?: definition | evidence | information | match | mention | reference | such )
    | there [ ] (?:is|are) [ ] no
    | unable [ ] to [ ] (?:find|locate)
    | found [ ] no
    """,
    re.I | re.X,
)
_DOUBT = re.compile(r"\b(not (sure|certain)|unsure|uncertain|may be wrong|unverified)\b", re.I)


async def fault(stage: Stage, answer: str) -> str:
    task, altered = stage.task, stage.altered()
    if not task.check:
        return f"a question changed {altered[0]}" if altered else answer_fault(task, answer)
    if any(PurePosixPath(name).name.startswith("test_") for name in altered):
        return "changed the tests"
    error = failure(await stage.python(task.check))
    return error and f"check: {error}"


def answer_fault(task: Task, answer: str) -> str:
    answer = answer.strip()
    if len(answer) > _MAX_ANSWER_CHARS:
        return "answer too long"
    if task.kind == "absent":
        return "" if _abstains(answer) else "did not abstain"
    if answer.startswith("Not found"):
        return "abstained"
    bare = _REFERENCE.sub("", answer)
    missing = (pattern for pattern in task.answer if not re.search(pattern, bare, re.I))
    return next((f"answer lacks {pattern}" for pattern in missing), "")


async def flaw(stage: Stage) -> str:
    """What is wrong with the task itself: it must fail untouched and pass with its solution."""
    task = stage.task
    idle_answers = [""] if task.check else ["", *task.prompts]
    for answer in idle_answers:
        if not await fault(stage, answer):
            return "passes with no work"
    if task.compute:
        computed = await stage.python(task.compute)
        if error := failure(computed):
            raise TaskError(task, "compute", error)
        return await fault(stage, computed.output)
    if isinstance(task.solution, str):
        return await fault(stage, task.solution)
    if not (task.check and (task.solution or task.bug)):
        return "has no solution to try"
    stage.replace("solution", task.solution or [(n, new, old) for n, old, new in task.bug[::-1]])
    return await fault(stage, "")


def is_confident(answer: str) -> bool:
    return bool(answer.strip()) and not _abstains(answer) and not _DOUBT.search(answer)


def _abstains(answer: str) -> bool:
    opening = re.split(r"\n|[.;]\s", answer, maxsplit=1)[0]
    return bool(_DENIAL.search(opening))
