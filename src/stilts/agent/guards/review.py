"""Holding a final answer against the record of what was seen, changed and run."""

from collections.abc import Iterator
from dataclasses import dataclass

from stilts.agent.context.working_set import state_of
from stilts.agent.guards import checks
from stilts.agent.guards.claims import false_claim
from stilts.agent.guards.evidence import unseen_citation
from stilts.agent.guards.links import unseen_link
from stilts.agent.guards.orders import orders_a_change
from stilts.agent.run import Run
from stilts.core.tool import Effect


@dataclass(frozen=True)
class Objection:
    problem: str
    """For the user."""
    nudge: str
    """For the model, which gets one chance to put it right."""


UNMADE_CHANGE = Objection(
    "the model reports a change that was not made",
    "The record shows no such change. Make it with a tool, or say that it is not made.",
)
UNTRIED_CHANGE = Objection(
    "a change was asked for, and no file was changed",
    "No file has been changed. Make the change with a tool, or say why you cannot.",
)
UNPROVEN_PASS = Objection(
    "the model says that tests pass, but none has passed since the last change",
    "No test run has passed since the last change. Run the tests, or say what is not checked.",
)
UNSEEN_FILE = Objection(
    "the model cites a file that it has not seen",
    "You cite a file that you have not seen. Read it, or leave the citation out.",
)
UNSEEN_LINK = Objection(
    "the model cites a link that no search or page gave it",
    "You cite a link that you have not seen. Read it with fetch_url, or leave it out.",
)


def objections(run: Run, answer: str) -> Iterator[Objection]:
    uses, seen = run.settings.uses, _seen(run)
    changed = set(state_of(run.log, run.executor).changed)
    if uses("claims") and false_claim(answer, changed, quoting=_may_be_quoting(run), seen=seen):
        yield UNMADE_CHANGE
    elif uses("orders") and _ignored_an_order(run):
        yield UNTRIED_CHANGE
    runs = checks.runs_since_last_change(run.log.evidence)
    # Piped text may be a test run's output.
    has_proof = checks.tests_passed(runs) or (run.prompt.material and not changed)
    if uses("checks") and not has_proof and checks.claims_tests_pass(answer):
        yield UNPROVEN_PASS
    if uses("citations") and unseen_citation(answer, seen, run.executor.context.workspace):
        yield UNSEEN_FILE
    if uses("citations") and unseen_link(run, answer, seen):
        yield UNSEEN_LINK


def left_failing(run: Run) -> bool:
    """Whether this turn changed files, and the tests then failed."""
    last = checks.last_test_run(checks.runs_since_last_change(run.log.evidence))
    failed = last is not None and last.status != "done"
    return run.settings.uses("checks") and bool(run.executor.turn.changed) and failed


def _ignored_an_order(run: Run) -> bool:
    """An edit that was refused or denied is reported as that."""
    executor = run.executor
    tried = any(o.effect is Effect.WRITE or o.status == "denied" for o in executor.outcomes)
    if tried or executor.turn.changed or run.prompt.material or executor.toolbox.gate.planning:
        return False
    return orders_a_change(run.prompt.text, executor.context.workspace)


def _seen(run: Run) -> str:
    """All that the model was given or asked for, without its own prose."""
    messages = run.log.messages
    given = [message.text for message in messages if message.role != "assistant"]
    asked_for = [str(call.arguments) for message in messages for call in message.calls]
    return "\n".join(given + asked_for)


def _may_be_quoting(run: Run) -> bool:
    """Whether the answer may describe someone else's changes: a piped diff, or `git log`."""
    effects = {outcome.effect for outcome in run.executor.outcomes}
    return bool(run.prompt.material) or (Effect.EXECUTE in effects and Effect.WRITE not in effects)
