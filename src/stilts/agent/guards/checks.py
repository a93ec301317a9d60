"""Holding a claim that the tests pass against the commands run since the last change."""

import re
from collections.abc import Sequence

from stilts.agent.guards.sentences import sentences
from stilts.store.log import Evidence

_PASSING = re.compile(
    r"\b(?:tests?|test suite|checks)(?: (?:all|now|still|is|are|have|has|also))*"
    r" (?:pass(?:es|ed|ing)?|succeed(?:s|ed)?|green)\b(?! (?:an?|the|its?|in|to)\b| `|-)",
    re.IGNORECASE,
)
_NOT_ASSERTED = re.compile(
    r"\b(?:if|whether|when|once|until|unless|should|would|will|must|may|not|no|none|cannot|sure"
    r"|ensures?|says)\b|n['\u2019]t\b|\bto [a-z]+(?: that)?(?: all)?(?: the)? $",
    re.IGNORECASE,
)
_ONLY_LOOKS = re.compile(r"\s*(?:cat|ls|find|grep|rg|head|tail|sed|wc|echo|pwd|git)\b[^;&\n]*")
_RUNS_TESTS = re.compile(r"test|spec\b", re.IGNORECASE)
_LATEST_CALLS = 200


def claims_tests_pass(text: str) -> bool:
    for sentence in sentences(text):
        claim = _PASSING.search(sentence)
        if claim and not (_NOT_ASSERTED.search(sentence[: claim.start()]) or sentence[-1] == "?"):
            return True
    return False


def runs_since_last_change(evidence: Sequence[Evidence]) -> list[Evidence]:
    """The commands that did more than look. One that itself changed files is among them."""
    runs: list[Evidence] = []
    for call in reversed(evidence[-_LATEST_CALLS:]):
        if call.ran_command and not _ONLY_LOOKS.fullmatch(_command(call)):
            runs.insert(0, call)
        if call.changed_files:
            break
    return runs


def last_test_run(runs: list[Evidence]) -> Evidence | None:
    return next((run for run in reversed(runs) if _RUNS_TESTS.search(_command(run))), None)


def tests_passed(runs: list[Evidence]) -> bool:
    """A project's check may have any name, so where none names tests, the last command counts."""
    return bool(runs) and (last_test_run(runs) or runs[-1]).status == "done"


def _command(run: Evidence) -> str:
    return str(run.call.arguments.get("command") or run.call.arguments.get("code", ""))
