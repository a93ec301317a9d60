"""Requests about the files that the user attached."""

from dataclasses import replace

from stilts.agent.attachments.showing import blind_notice, fresh, room
from stilts.agent.narrow import Question, choose
from stilts.agent.playbooks import compute, direct, read
from stilts.agent.playbooks.steps import grounding, intent, literals
from stilts.agent.playbooks.steps.intent import Intent
from stilts.agent.playbooks.steps.task import Task, named_files
from stilts.agent.run import Answer, Run
from stilts.knowledge.documents.document import Document
from stilts.knowledge.documents.reading import format_of, is_document, is_image, is_recording
from stilts.knowledge.tables.loading import is_table
from stilts.tools.passages import how

_EXTENT = Question(
    "Say whether each request is about the file as a whole, or about one detail in it.",
    [
        (request, f"It is about the {extent}")
        for request, extent in (
            ("When is the rent due?", "detail"),
            ("what have I got here", "whole"),
            ("Does it mention a warranty?", "detail"),
            ("Go over this and tell me what you think", "whole"),
            ("Which region sold the most?", "detail"),
            ("What does it say?", "whole"),
            ("who signed it", "detail"),
            ("Describe the data", "whole"),
            ("How do I reset the device?", "detail"),
        )
    ],
    opening="It is about the",
)
_ACTIONS = ("edit", "fix", "run")
_SHOWN_CHARS = 400


async def answer(run: Run, text: str, odds: dict[Intent, float]) -> Answer | None:
    """None leaves the request to the playbooks of the workspace."""
    attached = list(run.log.attachments)
    subject = named_files(text, attached) or fresh(run.log)
    spelled = [path for path in literals.path_like(text) if not named_files(path, attached)]
    names_others = any((run.executor.context.workspace.root / path).exists() for path in spelled)
    if not subject:
        return None if names_others else await _from_earlier(run, Task(text, attached), odds)
    task = Task(text, subject, subject)
    chosen = intent.weigh(run, task, odds)
    own = [name for name in subject if (run.executor.context.workspace.root / name).exists()]
    if chosen in _ACTIONS:
        is_editable = any(not (is_document(name) or is_image(name)) for name in own)
        return None if is_editable or spelled else await _talk(run, task)
    if own == subject and not any(format_of(n) or is_table(n) or is_recording(n) for n in own):
        return None
    if names_others or run.prompt.material or _can_see(run, task):
        return await _talk(run, task)
    return await _about(run, task, chosen, odds)


async def _about(run: Run, task: Task, chosen: Intent, odds: dict[Intent, float]) -> Answer:
    is_code = not any(format_of(n) or is_table(n) or is_recording(n) for n in task.paths)
    if is_code and await _fits_whole(run, task):
        return await _talk(run, task)
    wants_a_summary = chosen == "summarize" or (
        odds["summarize"] + odds["explain"] > 0.5 and await _is_of_the_whole(run, task)
    )
    result = None if wants_a_summary else await _look_up(run, task)
    if result and (_answers(result) or not await _is_of_the_whole(run, task)):
        return _told(run, result)
    is_data = any(map(is_table, task.paths))
    if chosen != "summarize" and not is_data and await _fits_whole(run, task):
        return await _talk(run, task)
    summary = await read.summarise(run, task)
    return _told(run, summary, "Summed up") if summary else await _talk(run, task)


async def _from_earlier(run: Run, task: Task, odds: dict[Intent, float]) -> Answer | None:
    """The talk may have moved on, so only an answer that the attachments bear out counts."""
    chosen, task = intent.weigh(run, task, odds), replace(task, paths=task.files)
    if chosen in _ACTIONS or compute.written_sum(task.text):
        return None
    if _can_see(run, task):
        return await _talk(run, task)
    if chosen == "summarize":
        summary = await read.summarise(run, replace(task, paths=task.paths[-1:]))
        return summary and _told(run, summary, "Summed up")
    result = await _look_up(run, task, is_sure=False)
    return _told(run, result) if result and _answers(result) else None


async def _look_up(run: Run, task: Task, *, is_sure: bool = True) -> Answer | None:
    tables = [name for name in task.paths if is_table(name)]
    # A table that is not named is queried only if its columns fit the question.
    is_named = is_sure and len(tables) == len(task.paths)
    queried = await compute.query(run, Task(task.text, tables, tables if is_named else ()))
    if queried and (_answers(queried) or is_named):
        return queried
    return await read.read(run, task) or queried


def _answers(result: Answer) -> bool:
    is_a_miss = result.text.startswith((grounding.NOT_FOUND, grounding.CLOSEST))
    return result.status == "done" and not is_a_miss


def _can_see(run: Run, task: Task) -> bool:
    return run.model.capabilities.vision and any(map(is_image, task.paths))


async def _is_of_the_whole(run: Run, task: Task) -> bool:
    odds = await choose(run, _EXTENT.about(task.text[:_SHOWN_CHARS]), ["detail", "whole"])
    return odds["whole"] > 0.5


async def _fits_whole(run: Run, task: Task) -> bool:
    documents, problems = await read.open_named(run, task.paths)
    return not problems and sum(each.chars for each in documents) <= room(run.window, 0)


async def _talk(run: Run, task: Task) -> Answer:
    """The model answers in its own way, from as much of the attachments as fits."""
    earlier = len(run.executor.outcomes)
    result = await direct.reply(run)
    details = [outcome.result.details for outcome in run.executor.outcomes[earlier:]]
    cited = {path: place for each in details for path, place in getattr(each, "citations", ())}
    return replace(result, sources=tuple(cited.get(name, name) for name in task.paths))


def _told(run: Run, result: Answer, did: str = "Searched") -> Answer:
    """Say what was read, and how."""
    details = (outcome.result.details for outcome in run.executor.outcomes)
    for document in {each.path: each for each in details if isinstance(each, Document)}.values():
        if is_image(document.path) and "OCR" in document.methods:
            run.notify(blind_notice(run, document.path))
        extent = f"{len(document.blocks):,} passage{'s' * (len(document.blocks) > 1)}"
        said = f"{did} the {extent} of {document.path}, read {how(document.methods)}."
        run.notify(" ".join([said, *document.notes]))
    return result
