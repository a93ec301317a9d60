"""Candidate mends: the cheap and the likely first."""

import re
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import partial

from stilts.agent.narrow import Question, write, write_code
from stilts.agent.playbooks.edits.rewrite import tokens_for
from stilts.agent.playbooks.faults import mutations, pitfalls
from stilts.agent.playbooks.faults.naturalness import WRITE, code_above
from stilts.agent.playbooks.faults.suspects import Suspect
from stilts.agent.playbooks.steps.source import Edit, Source, indent_of
from stilts.agent.playbooks.steps.unit import Unit
from stilts.agent.run import Run

_MEND = Question(
    "The code has a bug. Reply with the corrected code, changing as little as you can."
)
_FUNCTIONS = 2
_REWRITTEN_LINES = 10
_NUDGED_LINES = 20
_MOST_LOST = 2
_MOST_PARTS = 3
_LINE_TOKENS = 60


@dataclass(frozen=True)
class Proposer:
    run: Run
    suspects: Sequence[Suspect]
    symptom: str
    gist: str
    """The line in which the check says what is wrong."""

    async def edits(self) -> AsyncIterator[Edit]:
        async for edits in self._rounds():
            for edit in edits:
                yield edit

    async def _rounds(self) -> AsyncIterator[list[Edit]]:
        units = _callees_first(self.suspects)[:_FUNCTIONS]
        for crash in (suspect for suspect in self.suspects if suspect.crashed_here):
            yield self._mutants(crash, partial(pitfalls.respelt, failure=self.gist))
            yield self._mutants(crash, partial(pitfalls.converted, failure=self.gist))
            yield await self._line(crash, 0)
            # Any slip that stops the crash would pass, so the model's reading goes first.
            yield await self._function(crash.unit, 0)
            yield self._mutants(crash, mutations.other_names)
        for suspect in self.suspects:
            yield self._mutants(suspect, mutations.slips)
        for suspect in self.suspects:
            yield self._mutants(suspect, mutations.wrong_numbers)
        for suspect in self.suspects[:_NUDGED_LINES]:
            yield self._mutants(suspect, pitfalls.traps)
            yield self._mutants(suspect, partial(pitfalls.other_texts, failure=self.gist))
        for suspect in self._in_reading_order():
            yield await self._line(suspect, 0)
        for suspect in self.suspects[:_NUDGED_LINES]:
            yield self._mutants(suspect, mutations.near_misses)
        for unit in units:
            yield await self._function(unit, 0)
        for suspect in self.suspects[:_REWRITTEN_LINES]:
            yield self._mutants(suspect, mutations.other_names)
        for temperature in (0.7, 1.0):
            for suspect in self._in_reading_order():
                yield await self._line(suspect, temperature)
            for unit in units:
                yield await self._function(unit, temperature)

    def _in_reading_order(self) -> list[Suspect]:
        """So that each prompt extends the one before, and costs one line."""
        chosen = self.suspects[:_REWRITTEN_LINES]
        units = _callees_first(chosen)
        return sorted(chosen, key=lambda suspect: (units.index(suspect.unit), suspect.number))

    def _mutants(self, suspect: Suspect, mutate: Callable[[Source, int], list[str]]) -> list[Edit]:
        source, number = suspect.source, suspect.number
        lines = mutate(source, number) if self.run.settings.uses("mutations") else []
        return [source.replacing(number, number, [line]) for line in lines]

    async def _line(self, suspect: Suspect, temperature: float) -> list[Edit]:
        """Have the model write one line afresh. Shown the old one, it tends to copy it."""
        source, number, function = suspect.source, suspect.number, suspect.function
        if not self.run.model.capabilities.prefill or (function and number == function.start):
            return []
        indent = indent_of(suspect.line)
        question = WRITE.about(self.symptom)
        # Less one space, which belongs to the first word's token.
        opening = code_above(suspect) + indent.removeprefix(suspect.unit.indent)[:-1]
        new = await write(
            self.run,
            question.about(question.text, opening),
            max_tokens=_LINE_TOKENS,
            stop=("\n",),
            temperature=temperature,
        )
        if not new or not new.strip():
            return []
        # A return may take the place of the few lines that led up to the old one.
        ends = function and new.split()[0] == "return" and function.end - number <= _MOST_LOST
        lasts = [number, *([function.end] if ends and function else [])]
        line = indent + new.strip()
        parts = [source.replacing(number, number, [part]) for part in _in_parts(suspect.line, line)]
        return parts + [source.replacing(number, last, [line]) for last in lasts]

    async def _function(self, unit: Unit, temperature: float) -> list[Edit]:
        """The model's version of a function: one of its changes at a time, then all."""
        code = await write_code(
            self.run,
            _MEND.about(f"{unit.fenced()}\n{self.symptom}\nFix the bug."),
            unit.source.fence_label,
            max_tokens=tokens_for(unit),
            temperature=temperature,
        )
        hunks = unit.hunks(code) if code else []
        choices = [*([hunk] for hunk in hunks), hunks]
        return [unit.edit(c) for c in choices if sum(hunk.lost for hunk in c) <= _MOST_LOST]


def _in_parts(old: str, new: str) -> list[str]:
    """The old line with one of the differences each. The others may be the model's own slips."""
    before, after = (re.findall(r"\w+|\W", line) for line in (old, new))
    changes = [c for c in SequenceMatcher(None, before, after).get_opcodes() if c[0] != "equal"]
    if not 1 < len(changes) <= _MOST_PARTS:
        return []
    return ["".join([*before[:a], *after[c:d], *before[b:]]) for _, a, b, c, d in changes]


def _callees_first(suspects: Sequence[Suspect]) -> list[Unit]:
    """The likeliest units. A caller comes later, as a change there may only hide the fault."""
    names = {s.unit: s.function.name if s.function else "" for s in suspects[:_REWRITTEN_LINES]}

    def calls_another(unit: Unit) -> bool:
        others = {name for other, name in names.items() if name and other != unit}
        return any(f"{name}(" in line for name in others for line in unit.lines[1:])

    return sorted(names, key=calls_another)
