"""Asking the model whether a mended line reads better than the one it replaces.

A weak test passes many wrong changes, and most of those look odd in their place.
"""

import re

from stilts.agent.narrow import FENCE, Question, choose
from stilts.agent.playbooks.faults.suspects import Suspect
from stilts.agent.playbooks.steps.source import Edit
from stilts.agent.playbooks.steps.trees import header_end
from stilts.agent.run import Run

WRITE = Question("Write the code so that it works.")

_TOKEN = re.compile(r"\s*(?:\w+|[^\w\s]+)")


def code_above(suspect: Suspect) -> str:
    """An open block of code, as far as the suspect's line."""
    unit, function = suspect.unit, suspect.function
    above = unit.upto(suspect.number)
    if function and unit.first == function.start and len(unit.numbers) <= unit.last - unit.first:
        # The docstring that the unit leaves out is the best guide to what is meant.
        opens = len(unit.upto(header_end(unit.source, function) + 1))
        above.insert(opens, f'    """{function.summary}"""')
    return "\n".join([f"{FENCE}{unit.source.fence_label}", *above, ""])


async def odds_of(run: Run, edit: Edit, symptom: str) -> float:
    """How likely the model is to write the new line, where it first departs from the old."""
    if not (edit.removed and edit.added and run.model.capabilities.prefill):
        return 1
    suspect = Suspect(edit.before, edit.span[0] + 1)
    indent = suspect.unit.indent
    old, new = (_TOKEN.findall(s[0].removeprefix(indent)) for s in (edit.removed, edit.added))
    same = next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), None)
    if same is None:
        return 1
    start, endings = (
        "".join(old[:same]),
        ["".join(tokens[same : same + 3]) for tokens in (old, new)],
    )
    if not same:
        start = endings[0][: len(endings[0]) - len(endings[0].lstrip())][:-1]
        endings = [ending.removeprefix(start) for ending in endings]
    question = WRITE.about(symptom, code_above(suspect) + start)
    return (await choose(run, question, endings, spaced=False))[endings[1]]
