"""The passages from which a question about code is answered."""

from collections.abc import Sequence
from dataclasses import dataclass

from stilts.agent.playbooks.steps import grounding, literals, search
from stilts.agent.playbooks.steps.source import Source
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.run import Answer, Run
from stilts.knowledge.index import Passage
from stilts.knowledge.terms import match, terms

UNMATCHED = 0.6
"""Beside the best match, the standing of a neighbour that the search did not find."""


@dataclass(frozen=True)
class Findings:
    passages: Sequence[Passage]
    searched: Sequence[Passage]
    """As the search gave them, with the members of a named class apart."""
    sought: search.Sought
    is_weak: bool
    """Little of the question is in them."""


async def gather(run: Run, task: Task) -> Findings | Answer:
    """The passages to answer from, or the reason why there are none."""
    if task.missing_paths and not task.paths:
        return grounding.not_found(f"there is no file {task.missing_paths[0]} in this folder.")
    absent = [name for name in task.unknown_names if _is_surely_code(name, task.text)]
    if absent and not task.symbols:
        return grounding.not_found(f"no file in this folder mentions {absent[0]}.")
    sought = await search.sought(run, task.text)
    named = [search.definition(run, symbol) for symbol in task.symbols]
    searched = await search.passages(run, task, sought.words)
    passages = distinct([*named, *searched])
    passages = passages or [_opening(run, path) for path in task.paths]
    coverage = max((passage.coverage for passage in passages[:5]), default=0)
    unknown = run.executor.context.index.unknown_words(
        " ".join([sought.words or task.text, *literals.proper_names(task.text)])
    )
    unknown = [word for word in unknown if match(word, task.text) and terms(word)]
    lacks_a_name = any(word not in task.text for word in unknown if word in task.text[1:].lower())
    enough = 0.8 if lacks_a_name else 0.6 if unknown else 0.3
    is_weak = not (named or task.paths) and coverage < enough
    if not passages or (is_weak and (not task.is_small or lacks_a_name or coverage < 0.1)):
        missing = " or ".join(unknown) or sought.words or task.text
        return grounding.not_found(f"nothing in this folder matches {missing}.")
    return Findings(passages, searched, sought, is_weak)


def _opening(run: Run, path: str) -> Passage:
    lines = Source.load(run, path).between(1, 40)
    return Passage(path=path, start=1, end=len(lines), text="\n".join(lines), score=1)


def _is_surely_code(name: str, text: str) -> bool:
    """GitHub and macOS have the shape of identifiers, so the shape alone is not enough."""
    return "_" in name or name in literals.quotations(text) or f"{name}(" in text or len(name) > 11


def distinct(passages: Sequence[Passage]) -> list[Passage]:
    kept: list[Passage] = []
    for passage in passages:
        if not any(k.path == passage.path and k.start <= passage.start <= k.end for k in kept):
            kept.append(passage)
    return kept
