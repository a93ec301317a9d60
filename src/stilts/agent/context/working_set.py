"""The state of the work, drawn by code from the log."""

import re
from collections.abc import Sequence
from functools import lru_cache

from stilts.agent import record
from stilts.agent.executor import Executor
from stilts.agent.playbooks.steps import literals
from stilts.core.messages import Message, ToolCall
from stilts.knowledge.terms import rank
from stilts.store.log import Evidence, Log, Note, RunEnd, WorkState

_VERSION = re.compile(r"(?<![\w.])v?\d+\.\d+\.\d+(?![\w.])")
_ERROR = re.compile(r"^.*(?:\w*Error\b|Exception\b|\berror\b|FAIL|panic).*$", re.MULTILINE)
_LINE_CHARS = 120
_READ_CHARS = 8_000
_REQUEST_CHARS = 40_000
_MOST_NAMES = 4
_MOST_KEPT = 40
"""Of requests and of findings. The first request is the goal, and always stays."""


def state_of(log: Log, turn: Executor | None = None) -> WorkState:
    """As of now. A turn that is under way has not yet logged its changes and checks."""
    carried = log.carried
    requests, findings = list(carried.requests), list(carried.findings)
    notes, changed, checks = carried.notes, carried.changed, carried.checks
    shown = {message.call_id for message in log.recent if isinstance(message, Message)}
    number = len(log.evidence) - sum(isinstance(body, Evidence) for body in log.recent)
    error = carried.error
    for body in log.recent:
        match body:
            case Message(role="user", from_harness=False):
                requests.append(clip(body.text, _REQUEST_CHARS))
                error = ""
            case Note():
                notes += (body.text,)
                changed, checks = _after(changed, checks, body.changed, ())
            case RunEnd():
                changed, checks = _after(changed, checks, body.changed, body.checks)
            case Evidence():
                number += 1
                # A playbook makes hundreds of calls, and its answer is what came of them.
                if body.call.id in shown:
                    findings.append(finding(number, body, requests[-1] if requests else ""))
                    error = "" if body.status == "done" else _error_in(body.text)
    if turn:
        changed, checks = _after(changed, checks, turn.turn.changed, record.checks(turn))
    return WorkState(
        requests=(*requests[:1], *requests[1:][-_MOST_KEPT:]),
        changed=changed,
        checks=checks,
        notes=notes,
        findings=tuple(findings[-_MOST_KEPT:]),
        error=error,
        summary=carried.summary,
    )


def finding(number: int, evidence: Evidence, request: str) -> str:
    """One line on a result: its call, and what it holds that may be wanted again."""
    gist = _gist(evidence.text[:_READ_CHARS], request[-_READ_CHARS:], evidence.status == "done")
    return f"E{number} {describe(evidence.call)}: {'made' if evidence.changed_files else gist}"


def describe(call: ToolCall) -> str:
    first = next(iter(call.arguments.values()), "")
    return clip(" ".join(f"{call.name} {first}".split()), _LINE_CHARS // 2)


def open_questions(state: WorkState) -> list[str]:
    """The names and paths of the latest request that no result has shown."""
    request = state.requests[-1][-_READ_CHARS:] if state.requests else ""
    seen = " ".join([*state.findings, *state.changed])
    named = dict.fromkeys([*literals.path_like(request), *literals.code_names(request)])
    return [name for name in named if name not in seen][:_MOST_NAMES] if state.findings else []


def next_action(state: WorkState) -> str:
    if any(check.endswith(": failed") for check in state.checks):
        return "mend what the failed check shows, and run it again"
    if state.error:
        return "deal with the error"
    if state.changed and not state.checks:
        return "finish the changes, and check them"
    return "look up only what is missing, and answer"


def clip(text: str, chars: int) -> str:
    """Its start and its end: a long request has its material first, and its question last."""
    if len(text) <= chars:
        return text
    half = max(chars - 5, 2) // 2
    return f"{text[:half]} ... {text[-half:]}"


def _after(
    changed: Sequence[str], checks: Sequence[str], now_changed: Sequence[str], run: Sequence[str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """A change outdates every earlier check, and a command's last result is the one that counts."""
    results = {
        check.rpartition(": ")[0]: check for check in (*(() if now_changed else checks), *run)
    }
    return tuple(dict.fromkeys([*changed, *now_changed])), tuple(results.values())


@lru_cache(maxsize=4 * _MOST_KEPT)
def _gist(text: str, request: str, went_well: bool) -> str:
    if not went_well:
        return _error_in(text)
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    salient = [lines[position] for position, _, _ in rank(request, lines)[:2]] or lines[:1]
    quoted = " | ".join(clip(line, _LINE_CHARS) for line in salient)
    names = [*_VERSION.findall(text), *literals.path_like(text), *literals.code_names(text)]
    others = [name for name in dict.fromkeys(names) if name not in quoted][:_MOST_NAMES]
    return f"{quoted} (also {clip(', '.join(others), _LINE_CHARS)})" if others else quoted


def _error_in(text: str) -> str:
    lines = _ERROR.findall(text[-_READ_CHARS:]) or text.strip().split("\n")[:1]
    return clip(lines[-1].strip(), 2 * _LINE_CHARS)
