"""Numbering what a model has seen, and noticing when it cites what it has not."""

import re
from contextlib import suppress

from stilts.agent.executor import Outcome
from stilts.agent.guards.sentences import sentences
from stilts.core.errors import ToolError
from stilts.core.tool import Effect
from stilts.knowledge.terms import match
from stilts.tools.code import Found
from stilts.tools.reading import Excerpt, FileList, Matches
from stilts.workspace.paths import Workspace

_CITATION = re.compile(r"(?<![\w./:@-])(\w[\w./-]*\.[A-Za-z]\w*)`?(?::|,? (?:at |on )?line )\d")


def labelled(outcome: Outcome, request: str) -> str:
    """A result under its number, its kind of source and how much of the request it holds.

    `[E3 excerpt, 50% match]` says that a search found it, and that the file was not read whole.
    Edits and refusals are evidence of nothing, so they stay as they are.
    """
    result = outcome.result
    rest = f"\n[read_evidence E{outcome.number} has the rest.]" * bool(result.whole)
    if outcome.effect in (None, Effect.WRITE) or not (outcome.ok or result.details):
        return result.text + rest
    label = f"E{outcome.number} {_source(outcome)}"
    if outcome.effect is not Effect.EXECUTE:
        path = outcome.call.arguments.get("path", "")
        label += f", {round(match(request, f'{path} {result.text}'), 1):.0%} match"
    return f"[{label}]\n{result.text}{rest}"


def _source(outcome: Outcome) -> str:
    match outcome.result.details:
        case Excerpt(start=start, end=end, total_lines=total) if start <= 1 and end == total:
            return "whole file"
        case Excerpt() | Matches() | Found():
            return "excerpt"
        case FileList():
            return "names only"
    if outcome.effect is Effect.EXECUTE:
        return "run"
    return "file" if "path" in outcome.call.arguments else "derived"


def unseen_citation(answer: str, seen: str, workspace: Workspace) -> str | None:
    """A file of which the answer cites a line, though nothing that the model saw names it."""
    for sentence in sentences(answer):
        for path in _CITATION.findall(sentence):
            # A name alone may be a host with its port, or an example.
            if path.rpartition("/")[2] not in seen and ("/" in path or _exists(path, workspace)):
                return str(path)
    return None


def _exists(path: str, workspace: Workspace) -> bool:
    with suppress(ToolError, OSError):
        return workspace.resolve(path).is_file()
    return False
