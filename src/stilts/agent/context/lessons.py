"""Learning from finished work: code finds a failure that was overcome, and the model words it."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from stilts.agent.executor import Outcome
from stilts.agent.narrow import Question, choose, extract
from stilts.agent.run import Run
from stilts.core.errors import StiltsError, UsageError
from stilts.core.events import Event
from stilts.core.model import Model
from stilts.core.tool import Effect
from stilts.knowledge.memory.memory import MAX_LABEL_CHARS, Memory, checked
from stilts.knowledge.words import terms

_SUBSTANTIAL_CALLS = 4
_MOST_LESSONS = 2
_SURE = 0.8
_MOST_CONFIDENCE = 0.9
_GROUNDED = 0.7
_ERROR_CHARS = 500
_COMMAND_CHARS = 150
_LITERAL = re.compile(r"`([^`]+)`|([\w./=-]*(?:\d|_|\w[./=]\w|--\w)[\w./=-]*)")

_WORD_IT = Question(
    "A command failed, and then another worked. In one sentence, tell the next person on this"
    " project what to run and why. Quote the command that worked. Use only the facts given.",
    [
        (
            "Failed: `make docs`\nError: sphinx-build: not found\nWorked: `tox -e docs`",
            "Run `tox -e docs`, because `make docs` fails with sphinx-build not found.",
        )
    ],
)
_IS_REUSABLE = Question(
    "Will this note help with other tasks in the same project? Answer yes or no.",
    [
        ("Run `cargo test --offline`, because `cargo test` fails without network.", "yes"),
        ("Run `cat notes.txt`, because `cat ntoes.txt` fails with no such file.", "no"),
    ],
)


@dataclass(frozen=True)
class _Recovery:
    failed: str
    error: str
    worked: str

    def __str__(self) -> str:
        return f"Failed: `{self.failed}`\nError: {self.error}\nWorked: `{self.worked}`"

    def supports(self, lesson: str) -> bool:
        """It advises the command that worked, invents no name, and keeps to the record's words."""
        record = str(self)
        literals = ((code or word).rstrip(".") for code, word in _LITERAL.findall(lesson))
        known, used = set(terms(f"{record} run because")), terms(lesson)
        return (
            re.findall(r"`([^`]+)`", lesson)[:1] == [self.worked]
            and all(literal in record for literal in literals)
            and sum(term in known for term in used) >= _GROUNDED * len(used)
        )


async def review(run: Run, helper: Callable[[], Awaitable[Model | None]] | None = None) -> None:
    """Store what a finished run has taught, and say so. It may be cancelled at any point."""
    store, outcomes = run.executor.context.memory, run.executor.outcomes
    if not store.settings.review or len(outcomes) < _SUBSTANTIAL_CALLS:
        return
    quiet = replace(run, emit=lambda event: None)  # The run is over, so it shows no progress.
    try:
        for recovery in list(dict.fromkeys(_recoveries(outcomes)))[-_MOST_LESSONS:]:
            quiet.model = (helper and await helper()) or run.model
            if lesson := await _lesson(quiet, recovery):
                # A thread cannot be stopped, so what it stores is announced even if cancelled.
                await asyncio.shield(_store(run, lesson))
    except StiltsError as error:
        run.notify(f"The review for lessons stopped. {error}")


def _recoveries(outcomes: Sequence[Outcome]) -> Iterator[_Recovery]:
    """A failed command, then a related one that worked with no change of files between them."""
    runs = [o for o in outcomes if o.effect is Effect.EXECUTE and o.result.details]
    works = {o.call.arguments.get("command"): o.ok for o in runs}
    failure: Outcome | None = None
    for outcome in outcomes:
        command = outcome.call.arguments.get("command", "")
        if outcome in runs and 0 < len(command) <= _COMMAND_CHARS:
            if not outcome.ok:
                failure = outcome
            elif failure and works[command] and not works[failure.call.arguments["command"]]:
                failed = failure.call.arguments["command"]
                if set(terms(failed)) & set(terms(command)):
                    error = " ".join(failure.result.text[-_ERROR_CHARS:].split())
                    yield _Recovery(failed, error, command)
                    failure = None
        if outcome.changed_files:
            failure = None


async def _lesson(run: Run, recovery: _Recovery) -> Memory | None:
    store = run.executor.context.memory
    known = await asyncio.to_thread(store.search, recovery.worked)
    if any(f"`{recovery.worked}`" in memory.content for memory in known):
        return None
    text = await extract(run, _WORD_IT.about(str(recovery)), recovery.supports, max_tokens=100)
    if not text:
        return None
    source = f"review of `{recovery.worked}`"[:MAX_LABEL_CHARS]
    try:
        lesson = checked(Memory(text, kind="lesson", source=source, project=store.project))
    except UsageError:
        return None
    odds = (await choose(run, _IS_REUSABLE.about(text), ["yes", "no"]))["yes"]
    return replace(lesson, confidence=min(odds, _MOST_CONFIDENCE)) if odds >= _SURE else None


async def _store(run: Run, lesson: Memory) -> None:
    events: list[Event] = []
    stored = await asyncio.to_thread(run.executor.context.memory.add_new, [lesson], events.append)
    for event in events:
        run.emit(event)
    for memory in stored:
        run.notify(f"Remembered a lesson as #{memory.id}: {memory.content}")
