"""Choosing the playbooks for a request, and taking the next when one finds nothing."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from stilts.agent.context.recall import recalled
from stilts.agent.narrow import UndecidedError
from stilts.agent.playbooks import (
    answer,
    attached,
    change,
    compute,
    direct,
    extension,
    lookup,
    read,
    repair,
    survey,
)
from stilts.agent.playbooks.steps import grounding, intent, literals, parts, search
from stilts.agent.playbooks.steps.checks import DeniedError
from stilts.agent.playbooks.steps.intent import Intent
from stilts.agent.playbooks.steps.task import Task, observe
from stilts.agent.run import Answer, Run
from stilts.core.errors import ToolError
from stilts.core.messages import Message
from stilts.knowledge.documents.reading import is_document, is_prose
from stilts.knowledge.tables.loading import is_table
from stilts.tools.web import WEB_TOOLS
from stilts.workspace.syntax import language_of

Playbook = Callable[[Run, Task], Awaitable[Answer | None]]
"""Gives None, or an answer that starts `Not found:`, to let the next one try."""

_LOOKING = ("search", "explain", "summarize", "reply", "run")
_SURELY = 0.8
_GENERAL = 0.5
_PERHAPS_GENERAL = 0.35
_BARELY_GENERAL = 0.18
_MATERIAL_CHARS = 2_000


async def guide(run: Run, *, only_web: bool = False) -> Answer | None:
    """None if no playbook fits, which leaves the request to the free loop."""
    try:
        result = await (_look_up(run) if only_web else _handle(run))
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
        undone = run.executor.turn.rollback()
        result = replace(result, error=f"{result.error} {undone.outcome}")
    if run.log.messages[-1].role == "user":
        result = await _with_memories(run, result)
        run.say(result.text)
        run.record(Message.assistant(f"{result.text}\n{result.error}".strip()))
    return result


async def _with_memories(run: Run, result: Answer) -> Answer:
    """A playbook has no place for them in its questions, so the user is shown them instead."""
    if memories := await recalled(run, run.window.chars("memory")):
        if not grounding.is_confident(result):
            return replace(result, text=f"{result.text}\n{memories}")
        run.notify(memories)
    return result


async def _look_up(run: Run) -> Answer | None:
    return await lookup.if_wanted(run, Task(await parts.standalone(run), ()), "reply")


async def _handle(run: Run) -> Answer | None:
    follows_evidence = any(each.call.name not in WEB_TOOLS for each in run.log.evidence)
    if run.prompt.skill:
        return await extension.follow(run)
    text = await parts.standalone(run)
    if not run.prompt.material and (added := await extension.use(run, text)):
        return added
    odds = await intent.guess(run, text)
    if run.log.attachments and (result := await attached.answer(run, text, odds)):
        return result
    if run.prompt.material:
        return await _with_material(run, text, odds)
    if odds["reply"] > _SURELY and not _may_be_of_the_files(text):
        # Without waiting for the index of a large folder.
        return await lookup.if_wanted(run, Task(text, ()), "reply") or await direct.reply(run)
    task = await observe(run, text)
    chosen = intent.weigh(run, task, odds)
    if chosen in ("fix", "edit") and await intent.only_asks(run, task):
        chosen = "search"
    if looked_up := await lookup.if_wanted(run, task, chosen):
        return looked_up
    if chosen == "run" and len(clauses := parts.clauses(text.rstrip(". "))) > 1:
        # A repair runs the check itself, so it covers both parts of "run it, and mend it".
        then = await intent.guess(run, clauses[-1])
        chosen = "fix" if then["fix"] + then["edit"] > 0.5 else chosen
    if chosen == "edit" and len(texts := parts.split(text, task.files)) > 1:
        return await _in_parts(run, texts)
    return await _carry_out(run, task, chosen, odds, follows_evidence)


def _may_be_of_the_files(text: str) -> bool:
    return bool(literals.code_names(text) or set(text) & set("._`/(") or intent.points_here(text))


async def _carry_out(
    run: Run, task: Task, chosen: Intent, odds: dict[Intent, float], follows_evidence: bool
) -> Answer | None:
    general = await _odds_of_general(run, task, chosen, odds)
    if chosen in _LOOKING and general < _SURELY and (listed := await survey.survey(run, task)):
        return listed
    # Once the talk is of the user's files, a vague question is most likely of them too.
    # So is one that is asked in a folder of documents, whose subjects are everyday ones.
    has_documents = any(is_document(file) or is_prose(file) for file in task.files)
    among_documents = has_documents and not any(map(language_of, task.files))
    if general > (_SURELY if follows_evidence or among_documents else _GENERAL):
        return await direct.reply(run)
    # Given excerpts that are beside the point, it would explain from memory and cite them.
    may_stray = (
        chosen == "explain" and general > _BARELY_GENERAL and not (task.is_small or among_documents)
    )
    if may_stray and not (follows_evidence or await search.is_covered(run, task.text)):
        return await direct.reply(run)
    result = await _first_answer(run, task, _routes(chosen, task))
    enough = _BARELY_GENERAL if grounding.found_nothing(result) else _PERHAPS_GENERAL
    # Shown an attachment that lacks the answer, the model would make one up from it.
    if general > enough and not (run.log.attachments or grounding.is_confident(result)):
        return await direct.reply(run)
    return result


async def _with_material(run: Run, text: str, odds: dict[Intent, float]) -> Answer | None:
    """Piped text is what the request is about, unless it points to files that are to change."""
    if odds["fix"] + odds["edit"] >= _SURELY:
        task = await observe(run, f"{text}\n{run.prompt.material[-_MATERIAL_CHARS:]}")
        if task.paths:
            return await _first_answer(run, task, _routes(intent.weigh(run, task, odds), task))
    return await direct.reply(run)


async def _in_parts(run: Run, texts: list[str]) -> Answer:
    for position, text in enumerate(texts):
        task = await observe(run, text)
        if position and not (literals.values(text) or task.unknown_names):
            full = await parts.in_full(run, text, texts[:position], "Done.")
            task = await observe(run, full) if literals.values(full) else task
        result = await change.change(run, task)
        if result.status != "done":
            return replace(result, error=f'In "{text}": {result.error}')
    return result


async def _odds_of_general(
    run: Run, task: Task, chosen: Intent, odds: dict[Intent, float]
) -> float:
    names_a_constant = any(symbol.name.isupper() for symbol in task.homonyms)
    names_code = task.symbols or names_a_constant or any("_" in n for n in task.unknown_names)
    is_specific = task.paths or task.missing_paths or names_code
    if is_specific or intent.points_here(task.text) or chosen not in ("search", "explain", "reply"):
        return 0
    return await intent.odds_of_general(run, task.text) + odds["reply"] / 2


def _routes(chosen: Intent, task: Task) -> list[Playbook]:
    lookups = _lookups(task)
    explanations = [answer.explain if p is answer.answer else p for p in lookups]
    is_question = task.text.rstrip().endswith("?")
    routes: dict[Intent, list[Playbook]] = {
        "edit": [change.change],
        "fix": [repair.repair, repair.repair_unchecked],
        "run": [direct.run_command, *(lookups if is_question else ())],
        "calculate": [compute.calculate, *lookups],
        "explain": explanations,
        "summarize": [read.summarise, *explanations],
    }
    return routes.get(chosen, lookups)


def _lookups(task: Task) -> list[Playbook]:
    """Where to look for an answer, going by the kinds of file that are named or present."""
    files = task.paths or task.files
    has_code = bool(task.symbols) or any(map(language_of, files))
    data = [f for f in files if is_table(f) and (task.paths or not has_code or ".json" not in f)]
    fitting: dict[Playbook, object] = {
        compute.calculate: compute.written_sum(task.text),
        compute.query: data and not task.symbols,
        answer.answer: has_code,
        read.read: read.fits(files, are_named=bool(task.paths), has_code=has_code),
    }
    routes = [playbook for playbook, fits in fitting.items() if fits]
    is_searchable = not (files and all(map(read.is_only_read, files)))
    return list(dict.fromkeys([*routes, answer.answer])) if is_searchable else routes


async def _first_answer(run: Run, task: Task, routes: list[Playbook]) -> Answer | None:
    """The first that answers, or else the closest passage, or the word that nothing is there."""
    misses = []
    for playbook in routes if run.settings.uses("second-route") else routes[:1]:
        if result := await playbook(run, task):
            if not result.text.startswith((grounding.NOT_FOUND, grounding.CLOSEST)):
                return result
            misses.append(result)
    return min(misses, key=grounding.found_nothing, default=None)
