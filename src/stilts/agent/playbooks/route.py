"""Choosing the playbooks for a request, and taking the next when one finds nothing."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from stilts.agent.narrow import UndecidedError
from stilts.agent.playbooks import answer, change, compute, direct, read, repair
from stilts.agent.playbooks.steps import grounding, intent, parts
from stilts.agent.playbooks.steps.checks import DeniedError
from stilts.agent.playbooks.steps.intent import Intent
from stilts.agent.playbooks.steps.task import Task, observe
from stilts.agent.run import Answer, Run
from stilts.core.errors import ToolError
from stilts.core.messages import Message
from stilts.knowledge.documents.reading import is_document, is_prose
from stilts.knowledge.tables.loading import is_table
from stilts.workspace.syntax import language_of

Playbook = Callable[[Run, Task], Awaitable[Answer | None]]
"""Gives None, or an answer that starts `Not found:`, to let the next one try."""

_SURELY = 0.8
_GENERAL = 0.42
_PERHAPS_GENERAL = 0.28
_MATERIAL_CHARS = 2_000


async def guide(run: Run) -> Answer | None:
    """None if no playbook fits, which leaves the request to the free loop."""
    try:
        result = await _handle(run)
    except UndecidedError:
        run.executor.turn.rollback()
        return None
    except DeniedError as error:
        result = Answer(status="denied", error=str(error))
    except ToolError as error:
        result = Answer.failure(str(error))
    if result is None:
        return None
    if result.status != "done" and any(o.effect == "write" for o in run.executor.outcomes):
        run.executor.turn.rollback()
        result = replace(result, error=f"{result.error} Every file is as it was.")
    if run.log.messages[-1].role == "user":
        run.say(result.text)
        run.record(Message.assistant(f"{result.text}\n{result.error}".strip()))
    return result


async def _handle(run: Run) -> Answer | None:
    text = await parts.standalone(run)
    odds = await intent.guess(run, text)
    if material := run.prompt.material:
        if odds["fix"] + odds["edit"] < _SURELY:
            return await direct.reply(run)
        task = await observe(run, f"{text}\n{material[-_MATERIAL_CHARS:]}")
        return (
            await _first_answer(run, task, _routes(intent.weigh(run, task, odds), task))
            if task.paths
            else await direct.reply(run)
        )
    if odds["reply"] > _SURELY and not any(mark in text for mark in "._`/("):
        return await direct.reply(run)  # Without waiting for the index of a large folder.
    task = await observe(run, text)
    chosen = intent.weigh(run, task, odds)
    if chosen == "edit" and len(texts := parts.split(text, task.files)) > 1:
        return await _in_parts(run, texts)
    general = await _odds_of_general(run, task, chosen, odds)
    if general > _GENERAL:
        return await direct.reply(run)
    result = await _first_answer(run, task, _routes(chosen, task))
    if general > _PERHAPS_GENERAL and grounding.found_nothing(result):
        return await direct.reply(run)
    return result


async def _in_parts(run: Run, texts: list[str]) -> Answer:
    for text in texts:
        result = await change.change(run, await observe(run, text))
        if result.status != "done":
            return replace(result, error=f'In "{text}": {result.error}')
    return result


async def _odds_of_general(
    run: Run, task: Task, chosen: Intent, odds: dict[Intent, float]
) -> float:
    is_specific = task.paths or task.missing_paths or task.symbols
    if is_specific or chosen not in ("search", "explain", "reply"):
        return 0
    return await intent.odds_of_general(run, task.text) + odds["reply"] / 2


def _routes(chosen: Intent, task: Task) -> list[Playbook]:
    lookups = _lookups(task)
    routes: dict[Intent, list[Playbook]] = {
        "edit": [change.change],
        "fix": [repair.repair, change.change],
        "run": [direct.run_command],
        "calculate": [compute.calculate, *lookups],
        "explain": [answer.explain if p is answer.answer else p for p in lookups],
        "summarize": [read.summarise, answer.explain],
    }
    return routes.get(chosen, lookups)


def _lookups(task: Task) -> list[Playbook]:
    """Where to look for an answer, going by the kinds of file that are named or present."""
    files = task.paths or task.files
    has_code = bool(task.symbols) or any(map(language_of, files))
    data = [f for f in files if is_table(f) and (task.paths or not has_code or ".json" not in f)]
    routes: list[Playbook] = [compute.calculate] * bool(compute.written_sum(task.text))
    routes += [compute.query] * bool(data and not task.symbols)
    in_files = any(not is_document(file) for file in files) or not files
    if any(map(is_document, files)) or (any(map(is_prose, files)) and not has_code):
        return routes + (
            [answer.answer, read.read] if has_code else [read.read] + [answer.answer] * in_files
        )
    return [*routes, answer.answer]


async def _first_answer(run: Run, task: Task, routes: list[Playbook]) -> Answer | None:
    """The first that finds something, or else the first word that nothing is there."""
    abstention = None
    for playbook in routes if run.settings.uses("second-route") else routes[:1]:
        result = await playbook(run, task)
        if not grounding.found_nothing(result):
            return result
        abstention = abstention or result
    return abstention
