"""What a run read, changed and checked, taken from the record and never from the model."""

import re
from collections.abc import Iterator

from stilts.agent.executor import Executor, Outcome
from stilts.agent.run import Run
from stilts.core.events import RunStatus
from stilts.core.messages import ToolCall
from stilts.core.tool import Effect
from stilts.knowledge.web.found import Page
from stilts.knowledge.web.packs import Pack
from stilts.tools.code import Found
from stilts.tools.passages import Extract, Searched
from stilts.tools.reading import Excerpt, Matches

_MOST_SOURCES = 5


def cite(path: str, start: int, end: int) -> str:
    return f"{path}:{start}" if start == end else f"{path}:{start}-{end}"


def sources(run: Run, answer: str) -> tuple[str, ...]:
    """The places seen in files that the answer names, or failing that, what was read."""
    if run.executor.turn.changed:
        return ()
    seen = [place for outcome in run.executor.outcomes for place in _places(outcome)]
    read = [(path, citation) for path, citation, was_read in seen if was_read]
    found = [(path, citation) for path, citation, _ in seen if path not in dict(read)]
    named = [(path, citation) for path, citation in read + found if path.split("/")[-1] in answer]
    return tuple(dict.fromkeys(citation for _, citation in named or read or found))[:_MOST_SOURCES]


def _places(outcome: Outcome) -> Iterator[tuple[str, str, bool]]:
    """Path, citation, and whether it was opened rather than just found."""
    match outcome.result.details:
        case Page(path=url):
            yield url, url, True
        case Pack(citations=citations):
            yield from ((each.link, each.link, False) for each in citations)
        case Excerpt(path=path, start=start, end=end) if start:
            yield path, cite(path, start, end), True
        case Matches(matches=matches):
            yield from ((m.path, cite(m.path, m.line, m.line), False) for m in matches)
        case Found(passages=passages):
            yield from ((p.path, cite(p.path, p.start, p.end), False) for p in passages)
        case Extract(citations=citations) | Searched(citations=citations):
            yield from ((path, citation, True) for path, citation in citations)
        case _ if outcome.ok and outcome.effect is Effect.READ and "path" in outcome.call.arguments:
            yield outcome.call.arguments["path"], outcome.call.arguments["path"], True


def checks(executor: Executor) -> list[str]:
    """How each command ended when it was last run. A change outdates all before it."""
    latest: dict[str, bool] = {}
    for outcome in executor.outcomes:
        if outcome.changed_files:
            latest.clear()
        if outcome.effect is Effect.EXECUTE and outcome.result.details:
            latest[_command_of(outcome.call)] = outcome.ok
    if not executor.turn.changed and any(outcome.changed_files for outcome in executor.outcomes):
        return []  # They ran on changes that have since been taken back.
    return [f"{command}: {'passed' if ok else 'failed'}" for command, ok in latest.items()]


def _command_of(call: ToolCall) -> str:
    """A bare import is named, or it would pass for a test."""
    code = str(call.arguments.get("code", ""))
    is_import = re.fullmatch(r"import [\w., ]+", code)
    return code if is_import else str(call.arguments.get("command", call.name))


def shortfall(run: Run) -> tuple[RunStatus, str] | None:
    """Why the run is not done, whatever its answer says."""
    acts = [o for o in run.executor.outcomes if o.effect not in (None, Effect.READ)]
    if acts and acts[-1].status == "denied":
        return "denied", f"{acts[-1].call.name} was not allowed, so the work is not finished."
    if any(o.effect is Effect.WRITE for o in acts) and not any(o.ok for o in acts):
        return "failed", "Every edit was refused, so nothing was changed."
    return None
