"""A turn while the session only reads: its product is a plan for the user to accept."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from stilts.agent import checklist
from stilts.agent.playbooks.steps import intent, parts
from stilts.agent.playbooks.steps.task import Task, observe
from stilts.agent.record import cite
from stilts.agent.run import Answer, Run
from stilts.core.messages import Message
from stilts.tools.code import Found

_ONLY_PLAN = (
    "Planning: nothing can be changed or run until the user accepts a plan."
    " Read what you need, then answer with the steps as a list."
)
_ONLY_REVISE = (
    "Planning: nothing can be changed or run until the user accepts the plan."
    " If they want it changed, answer with the whole new plan, each step as `- [ ] step`."
)
_UNCHANGED = "The plan is as it was. `/plan` shows it."
_HOW_TO_ACCEPT = "Nothing was changed. `/plan accept` carries this out, and `/plan drop` ends it."
_PLACES = 2


async def draw_up(run: Run, is_guided: bool, lead: Callable[[], Awaitable[Answer]]) -> Answer:
    """`lead` takes the turn in the usual way."""
    before = run.log.plan.text
    if is_guided and (steps := await _steps(run)):
        checklist.keep(run.log, run.emit, f"{before}\n{steps}")
        run.say(run.log.plan.text)
        run.record(Message.assistant(run.log.plan.text))
        answer = Answer(run.log.plan.text)
    elif is_guided:
        answer = await lead()
    else:
        run.executor.toolbox.inbox.report(_ONLY_REVISE if before else _ONLY_PLAN)
        answer = await lead()
        # The answer to a question about the plan may well be a list too.
        is_plan = checklist.has_boxes if before else checklist.has_items
        if run.log.plan.text == before and is_plan(answer.text):
            checklist.keep(run.log, run.emit, answer.text[: checklist.MOST_CHARS])
            answer = replace(answer, sources=())
    if run.log.plan.text != before:
        run.notify(_HOW_TO_ACCEPT)
    elif checklist.has_items(answer.text) and before:
        run.notify(_UNCHANGED)
    return answer


async def _steps(run: Run) -> str:
    """What the playbooks would do. A small model's own list is too vague to be carried out."""
    text = " ".join((await parts.standalone(run)).split())
    task = await observe(run, text)
    chosen = intent.weigh(run, task, await intent.guess(run, text))
    if chosen not in ("edit", "fix", "run") or await intent.only_asks(run, task):
        return ""
    lines = []
    for step in parts.split(text, task.files):
        places = await _places(run, await observe(run, step)) if chosen != "run" else []
        lines += [f"- [ ] {step}", *(f"  See {place}" for place in places[:_PLACES])]
    return "\n".join(lines)


async def _places(run: Run, task: Task) -> list[str]:
    if named := [cite(each.path, each.start, each.end) for each in task.symbols]:
        return named
    if task.paths or task.missing_paths:
        return list(task.paths)
    found = (await run.call("search_index", query=task.text)).result.details
    return (
        [cite(p.path, p.start, p.end) for p in found.passages] if isinstance(found, Found) else []
    )
