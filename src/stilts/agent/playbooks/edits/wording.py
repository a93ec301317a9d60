"""Replacing one quoted text by another, which code can do alone."""

from difflib import SequenceMatcher

from stilts.agent.executor import Outcome
from stilts.agent.narrow import Question, choose
from stilts.agent.playbooks.steps import literals, search, trees
from stilts.agent.playbooks.steps.source import Edit, Source, apply
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.run import Run
from stilts.knowledge.standing import is_test

_OPERATION = Question(
    "Say what is done with the two quoted texts: replace, insert or other.",
    [
        (f"Request: {request}", f"Operation: {operation}")
        for request, operation in (
            ("The button says 'Send it', make that 'Submit'", "replace"),
            ("Put 'Opening hours' below the 'Find us' heading", "insert"),
            ("When the state is 'on hold', throw 'not ready'", "other"),
            ("use 'colour' instead of 'collour'", "replace"),
        )
    ],
    opening="Operation:",
)
_A_TYPO = 0.7
_SHORTEST = 4
_FILES = 8


async def reword(run: Run, task: Task) -> Outcome | None:
    """None unless the request quotes a text that is there and one that is not."""
    quoted = [text for text in literals.quotations(task.text) if text not in task.paths]
    if len(quoted) != 2 or min(map(len, quoted)) < _SHORTEST:
        return None
    is_prose = any(" " in text for text in quoted)
    is_a_name = any(symbol.name in quoted for symbol in task.symbols)
    if is_a_name or not (is_prose or SequenceMatcher(None, quoted[0], quoted[1]).ratio() > _A_TYPO):
        return None
    paths = task.paths or [p.path for p in await search.passages(run, task) if not is_test(p.path)]
    sources = [Source.load(run, path) for path in list(dict.fromkeys(paths))[:_FILES]]
    holders = {text: [s for s in sources if literals.has_word(s.text, text)] for text in quoted}
    old, new = sorted(quoted, key=lambda text: not holders[text])
    if not holders[old] or holders[new]:
        return None
    asked = _OPERATION.about(f"Request: {task.text}")
    if (await choose(run, asked, ["replace", "insert", "other"]))["replace"] < 0.5:
        return None
    edits = [Edit(s, Source(s.path, literals.with_word(s.text, old, new))) for s in holders[old]]
    return None if any(map(trees.flaw, edits)) else await apply(run, *edits)
