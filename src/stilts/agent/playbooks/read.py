"""Questions about documents, and summaries of them."""

import re
from collections.abc import Iterator, Sequence

from stilts.agent.narrow import Question, extract
from stilts.agent.playbooks.steps import evidence, grounding, mentions, search
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.run import Answer, Run
from stilts.core.events import Progress
from stilts.knowledge.documents.document import Block, Document
from stilts.knowledge.documents.reading import is_document, is_prose
from stilts.knowledge.terms import rank

_MOST_DOCUMENTS = 20
_ENOUGH_COVERAGE, _GOOD_COVERAGE = 0.4, 0.55
_SOME_COVERAGE = 0.15
"""Enough in a short text, which has few words and so matches few by chance."""
_BARE_NAME = re.compile(r"`[A-Za-z_-][\w-]*`\.?\n")
_WANTS_A_NAME = 0.5
_THE_FILE = re.compile(r"\b(word document|documents?|docs|manuals?|pdf|says?|mentions?)\b", re.I)
_SNIPPET_CHARS = (600, 400, 300)
_PART_CHARS = 3_000
_SUMMARY_CHARS = 1_000
_SUMMARISE = Question("Sum up the text in at most three sentences. Add nothing to it.")


def documents(task: Task) -> list[str]:
    """The documents that are named, or else those of the folder that best match by name."""
    if task.paths:
        return [path for path in task.paths if is_document(path) or is_prose(path)]
    every = [path for path in task.files if is_document(path) or is_prose(path)]
    matching = [every[position] for position, _, _ in rank(task.text, every)]
    return list(dict.fromkeys([*matching, *sorted(every, key=is_prose)]))[:_MOST_DOCUMENTS]


async def read(run: Run, task: Task) -> Answer | None:
    opened, problems = await _open(run, task)
    if not opened:
        return Answer.failure(problems[0]) if task.paths and problems else None
    question = _without_names(task)
    sought = await search.sought(run, question)
    words = sought.words
    blocks = [(document.path, block) for document in opened for block in document.blocks]
    ranked, coverage = _rank(blocks, _THE_FILE.sub("", question), words)
    where = ", ".join(d.path for d in opened) if len(opened) < 4 else f"{len(opened)} documents"
    notes = [note for document in opened for note in document.notes] + problems
    nothing = grounding.not_found(" ".join([f"nothing in {where} answers this.", *notes]))
    is_short = sum(len(block.text) for _, block in blocks) < _PART_CHARS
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
    candidates = documents(task)
    if not candidates or not (task.paths or len(candidates) == 1):
        return None
    opened, problems = await _open(run, task)
    if problems:
        return Answer.failure(problems[0])
    sections = [await summary_of(run, document) for document in opened]
    return Answer("\n\n".join(sections), tuple(document.path for document in opened))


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


async def _open(run: Run, task: Task) -> tuple[list[Document], list[str]]:
    outcomes = [await run.call("document_ingest", path=path) for path in documents(task)]
    opened = [o.result.details for o in outcomes if isinstance(o.result.details, Document)]
    return opened, [outcome.result.text for outcome in outcomes if not outcome.ok]


def _without_names(task: Task) -> str:
    text = task.text
    for path in task.paths:
        text = text.replace(path, "it").replace(path.rpartition("/")[2], "it")
    return text


def _rank(
    blocks: Sequence[tuple[str, Block]], *queries: str
) -> tuple[list[tuple[str, Block, float]], float]:
    """The blocks that match with their scores, and how much of a query the best few cover."""
    are_several = len({path for path, _ in blocks}) > 1
    texts = [f"{path * are_several}\n{block.heading}\n{block.text}" for path, block in blocks]
    scores: dict[int, float] = {}
    coverage = 0.0
    for query in filter(None, queries):
        ranked = rank(query, texts)
        for position, score, _ in ranked:
            scores[position] = scores.get(position, 0) + score / ranked[0][1]
        coverage = max([coverage, *(covered for _, _, covered in ranked[:3])])
    best = max(scores.values(), default=1)
    return [
        (*blocks[n], scores[n] / best) for n in sorted(scores, key=lambda n: -scores[n])
    ], coverage


def _joined(texts: Sequence[str], size: int) -> Iterator[str]:
    part = ""
    for text in texts:
        if part and len(part) + len(text) > size:
            yield part
            part = ""
        part = f"{part}\n\n{text}".lstrip()
    yield part
