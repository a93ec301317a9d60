"""Giving a function or class the docstring or doc comment that it lacks."""

import re

from stilts.agent.executor import Outcome
from stilts.agent.narrow import Question, extract
from stilts.agent.playbooks.steps import evidence, grounding, literals, trees
from stilts.agent.playbooks.steps.source import CALLABLE, Edit, Source, apply, indent_of
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.run import Run
from stilts.core.markdown import fenced
from stilts.knowledge.index import Symbol

_DESCRIBE = Question(
    "Say in one short sentence what the code does.",
    [
        (
            fenced("def initials(name):\n    return [w[0] for w in name.split()]"),
            "Summary: Return the first letter of each word in the name.",
        )
    ],
    opening="Summary:",
)
_WANTED = re.compile(
    r"\b(?:an?|missing) (?:\w+ )?(?:doc ?string|doc comment|jsdoc|javadoc)\b", re.I
)
_ANOTHER_JOB = re.compile(r"\b(?:and|with|remove|delete|drop)\b", re.IGNORECASE)
_COMMENTS = {"go": "// {}", "rust": "/// {}"}
_SHOWN_LINES = 40


async def document(run: Run, task: Task) -> Outcome | None:
    """None unless that is all that is asked, for one definition that has none."""
    bare = literals.without_quotations(task.text)
    named = [s for s in task.symbols or task.homonyms if s.kind in (*CALLABLE, "class")]
    named = [symbol for symbol in named if symbol.path in task.paths or not task.paths]
    if not _WANTED.search(bare) or _ANOTHER_JOB.search(bare) or task.unknown_names:
        return None
    if len(named) != 1 or (symbol := named[0]).summary:
        return None
    source = Source.load(run, symbol.path)
    dictated = [text for text in literals.quotations(task.text) if " " in text]
    if not (sentence := next(iter(dictated), None) or await _describe(run, source, symbol)):
        return None
    edit = _with_sentence(source, symbol, sentence)
    return None if trees.flaw(edit) else await apply(run, edit)


async def _describe(run: Run, source: Source, symbol: Symbol) -> str | None:
    code = "\n".join(source.between(symbol.start, symbol.end)[:_SHOWN_LINES])
    shown = [evidence.Snippet(source.path, [evidence.Line(f"{code} True False None")])]
    return await extract(
        run,
        _DESCRIBE.about(fenced(code)),
        lambda sentence: not grounding.unsupported(sentence, "", shown),
        max_tokens=60,
    )


def _with_sentence(source: Source, symbol: Symbol, sentence: str) -> Edit:
    if source.language == "python":
        header = trees.header_end(source, symbol)
        body = next((line for line in source.between(header + 1, symbol.end) if line.strip()), "")
        text = sentence.replace("\\", "\\\\").replace('"', '\\"')
        return source.inserting(header, [f'{indent_of(body) or "    "}"""{text}"""'])
    comment = _COMMENTS.get(source.language or "", "/** {} */").format(
        sentence.replace("*/", "* /")
    )
    return source.inserting(symbol.start - 1, [indent_of(source.lines[symbol.start - 1]) + comment])
