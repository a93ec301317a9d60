"""Questions about documents, and summaries of them."""

import asyncio
import re
from collections.abc import Iterator, Sequence

from stilts.agent.narrow import Question, extract
from stilts.agent.playbooks.steps import evidence, grounding, mentions, search
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.run import Answer, Run
from stilts.core.events import Progress
from stilts.knowledge.documents.document import Block, Document, Reading
from stilts.knowledge.documents.library import Collection
from stilts.knowledge.documents.reading import (
    format_of,
    is_document,
    is_for_reading,
    is_image,
    is_prose,
    is_recording,
)
from stilts.tools.passages import gaps

_RANKED = 100
_ENOUGH_COVERAGE, _GOOD_COVERAGE = 0.4, 0.55
_SOME_COVERAGE = 0.15
"""Enough in a short text, which has few words and so matches few by chance."""
_BARE_NAME = re.compile(r"`[A-Za-z_-][\w-]*`\.?\n")
_WANTS_A_NAME = 0.5
_THE_FILE = re.compile(r"\b(word document|documents?|docs|manuals?|pdf|says?|mentions?)\b", re.I)
_SNIPPET_CHARS = (600, 400, 300)
_PART_CHARS = 3_000
_OPENING_CHARS = 1_200
_SUMMARY_CHARS = 1_000
_SUMMARISE = Question("Sum up the text in at most three sentences. Add nothing to it.")


def fits(files: Sequence[str], *, are_named: bool, has_code: bool) -> bool:
    """Whether an answer may be in these files as documents. Beside code, prose is searched too."""
    if any(is_document(name) or (are_named and _is_seen_or_heard(name)) for name in files):
        return True
    return not has_code and any(map(is_for_reading, files))


def is_only_read(name: str) -> bool:
    """Whether a search of it as code could add nothing."""
    return is_document(name) or is_prose(name) or _is_seen_or_heard(name)


def _is_seen_or_heard(name: str) -> bool:
    return format_of(name) in ("image", "subtitles") or is_recording(name)


async def read(run: Run, task: Task) -> Answer | None:
    opened, notes = await (_named(run, task) if task.paths else _whole_folder(run))
    if not opened:
        return Answer.failure(notes[0]) if task.paths and notes else None
    question = _without_names(task)
    sought = await search.sought(run, question)
    words = sought.words
    queries = (_THE_FILE.sub("", question), words)
    ranked, coverage = await asyncio.to_thread(_rank, run, opened, queries)
    where = ", ".join(d.path for d in opened) if len(opened) < 4 else f"{len(opened)} documents"
    nothing = grounding.not_found(" ".join([f"nothing in {where} answers this.", *notes]))
    is_short = sum(each.chars for each in opened) < _PART_CHARS
    if coverage < (_SOME_COVERAGE if is_short else _ENOUGH_COVERAGE):
        return nothing
    wants_a_name = sought.definition + sought.odds["parameter"] > _WANTS_A_NAME
    if wants_a_name and (named := await _name(run, question, sought, ranked)):
        return named
    sizes = _SNIPPET_CHARS * evidence.room(run)
    snippets = [
        evidence.from_block(path, block, f"{question} {words}", chars)
        for (path, block, _), chars in zip(ranked, sizes, strict=False)
    ]
    # From thin evidence, a second try only finds something beside the point.
    is_thin = coverage < _GOOD_COVERAGE
    answer = await grounding.short_answer(run, task.text, snippets, tries=1 if is_thin else 2)
    if answer and _BARE_NAME.match(answer.text):
        return await _name(run, question, sought, ranked) or answer
    return answer or (nothing if is_thin else grounding.closest(question, snippets))


async def _name(
    run: Run, question: str, sought: search.Sought, ranked: Sequence[tuple[str, Block, float]]
) -> Answer | None:
    odds = await mentions.likeliest(run, question, sought, ranked)
    return grounding.with_rivals([(f"`{m.name}`", m.about, m.citation, p) for m, p in odds.items()])


async def summarise(run: Run, task: Task) -> Answer | None:
    """Every part is read, and the parts' summaries are summed up until they are short."""
    if task.paths and all(_is_a_sheet(path) for path in task.paths):
        return await _profile(run, task.paths)
    candidates = _to_read(run, task.paths) if task.paths else [*filter(_is_a_text, task.files)]
    if not candidates or not (task.paths or len(candidates) == 1):
        return None
    opened, problems = await open_named(run, candidates)
    if problems:
        return Answer.failure(problems[0])
    sections = [await summary_of(run, document) for document in opened]
    return Answer("\n\n".join(sections), tuple(document.path for document in opened))


async def _profile(run: Run, paths: Sequence[str]) -> Answer:
    """A table is summed up by code, from all of its rows."""
    outcomes = [await run.call("describe_table", path=path) for path in paths]
    if refused := [outcome for outcome in outcomes if not outcome.ok]:
        return Answer.failure(refused[0].result.text)
    texts = (o.result.text.replace(" is the table data, with ", " has ", 1) for o in outcomes)
    return Answer("\n\n".join(texts), tuple(paths))


def _is_a_sheet(name: str) -> bool:
    return format_of(name) in ("delimited", "xlsx")


def _is_a_text(name: str) -> bool:
    return is_for_reading(name) and not is_image(name)


async def summary_of(run: Run, document: Document) -> str:
    size = _PART_CHARS * evidence.room(run)
    parts = list(_joined([block.text for block in document.blocks], size))
    summaries: list[str] = []
    for done, part in enumerate(parts):
        if run.out_of_time and summaries:
            break
        run.emit(Progress(content=f"Reading {document.path}", done=done, total=len(parts)))
        summaries.append(await _sum_up(run, document.path, part))
    notes = list(document.notes)
    if len(summaries) < len(parts):
        notes.append(
            f"Time ran out (agent.max_seconds) after {len(summaries)} of {len(parts)} parts."
        )
    while len(summaries) > 1 and sum(map(len, summaries)) > _SUMMARY_CHARS:
        groups = list(_joined(summaries, size))
        if len(groups) == len(summaries):
            break
        summaries = [await _sum_up(run, document.path, group) for group in groups]
    return "\n".join([" ".join(summaries), *notes])


async def summary_of_opening(run: Run, document: Document) -> str:
    texts = [block.text for block in document.blocks]
    return await _sum_up(run, document.path, next(_joined(texts, _OPENING_CHARS)))


async def _sum_up(run: Run, path: str, text: str) -> str:
    source = [evidence.Snippet(path, [evidence.Line(text)])]
    summary = await extract(
        run,
        _SUMMARISE.about(f"{text}\n\nSum up the text above in at most three sentences."),
        lambda summary: not grounding.unsupported(summary, "", source),
        max_tokens=160,
        stop=("\n\n",),
    )
    # The part's own opening is a poor summary, but a true one.
    return summary or " ".join(text.split())[:200] + "…"


async def open_named(run: Run, paths: Sequence[str]) -> tuple[list[Document], list[str]]:
    """The documents, and why any could not be read."""
    outcomes = [
        await run.call("read_attachment", name=path)
        if path in run.log.attachments
        else await run.call("document_ingest", path=path)
        for path in paths
    ]
    opened = [o.result.details for o in outcomes if isinstance(o.result.details, Document)]
    return opened, [outcome.result.text for outcome in outcomes if not outcome.ok]


def _to_read(run: Run, paths: Sequence[str]) -> list[str]:
    return [p for p in paths if is_for_reading(p) or is_recording(p) or p in run.log.attachments]


async def _named(run: Run, task: Task) -> tuple[Sequence[Reading], list[str]]:
    opened, problems = await open_named(run, _to_read(run, task.paths))
    return opened, [*problems, *(note for document in opened for note in document.notes)]


async def _whole_folder(run: Run) -> tuple[Sequence[Reading], list[str]]:
    found = (await run.call("document_ingest", path=".")).result.details
    if not isinstance(found, Collection):
        return [], []
    if found.unread:
        run.notify(gaps(found)[-1])
    return found.readings, gaps(found)


def _without_names(task: Task) -> str:
    text = task.text
    for path in task.paths:
        text = text.replace(path, "it").replace(path.rpartition("/")[2], "it")
    return text


def _rank(
    run: Run, documents: Sequence[Reading], queries: Sequence[str]
) -> tuple[list[tuple[str, Block, float]], float]:
    """The blocks that match with their scores, and how much of a query the best few cover."""
    scores: dict[tuple[str, Block], float] = {}
    coverage = 0.0
    for query in filter(None, queries):
        hits = run.executor.context.documents.search(documents, query, _RANKED)
        for found, score in {(h.path, h.block): h.score / hits[0].score for h in hits}.items():
            scores[found] = scores.get(found, 0) + score
        coverage = max([coverage, *(hit.coverage for hit in hits[:3])])
    best = max(scores.values(), default=1)
    return [
        (*found, scores[found] / best) for found in sorted(scores, key=lambda f: -scores[f])
    ], coverage


def _joined(texts: Sequence[str], size: int) -> Iterator[str]:
    part = ""
    for text in texts:
        if part and len(part) + len(text) > size:
            yield part
            part = ""
        part = f"{part}\n\n{text}".lstrip()
    yield part
