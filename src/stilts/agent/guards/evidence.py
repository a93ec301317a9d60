"""Numbering what a model has seen, and noticing when it cites what it has not."""

import re
from collections.abc import Iterable
from contextlib import suppress

from stilts.agent.executor import Outcome
from stilts.agent.guards.sentences import sentences
from stilts.core.errors import ToolError
from stilts.core.messages import Message
from stilts.core.tool import Effect
from stilts.knowledge.terms import match
from stilts.tools.code import Found
from stilts.tools.reading import Excerpt, FileList, Matches
from stilts.workspace.paths import Workspace

_LABEL = re.compile(r"\[E(\d+) [^\]\n]*\]")
_CITATION = re.compile(r"(?<![\w./:@-])(\w[\w./-]*\.[A-Za-z]\w*)`?(?::|,? (?:at |on )?line )\d")


class Labels:
    """Heads each result with its number, its kind of source and how much of the request it holds.

    `[E3 excerpt, 50% match]` says that a search found it, and that the file was not read whole.
    """

    def __init__(self, request: str, earlier: Iterable[Message]) -> None:
        self._request = request
        shown = (m for m in earlier if m.role == "tool" or m.from_harness)
        heads = (_LABEL.match(line) for message in shown for line in message.text.split("\n"))
        self._count = max((int(head[1]) for head in heads if head), default=0)

    def labelled(self, outcome: Outcome) -> str:
        """Edits and refusals are evidence of nothing, so they stay as they are."""
        text = outcome.result.text
        if outcome.effect in (None, Effect.WRITE) or not (outcome.ok or outcome.result.details):
            return text
        self._count += 1
        label = f"E{self._count} {_source(outcome)}"
        if outcome.effect is not Effect.EXECUTE:
            path = outcome.call.arguments.get("path", "")
            label += f", {round(match(self._request, f'{path} {text}'), 1):.0%} match"
        return f"[{label}]\n{text}"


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
