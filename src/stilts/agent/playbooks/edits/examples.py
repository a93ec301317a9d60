"""Holding new or changed Python code to an example that the request gives."""

import ast
from contextlib import suppress

from stilts.agent.narrow import Question, extract
from stilts.agent.playbooks.faults.example import results_after, spelled_call
from stilts.agent.playbooks.steps import literals
from stilts.agent.playbooks.steps.checks import Check, DeniedError, module_name
from stilts.agent.playbooks.steps.source import Source
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.run import Run

_EXAMPLE = Question(
    "Write the example that the request gives as an assertion.",
    [
        ("Add shout(text), which turns 'hi' into 'HI!'", "assert shout('hi') == 'HI!'"),
        ("I need area(w, h); for 2 and 3 I'd expect 6", "assert area(2, 3) == 6"),
    ],
)


async def example_of(run: Run, name: str, request: str) -> str | None:
    """An assertion about a function, all of whose values the request gives."""
    if (call := spelled_call(request, [name])) and len(
        results := results_after(call, request)
    ) == 1:
        return f"{call} == {results[0]}"
    given = literals.values(request)

    def is_given(rest: str) -> bool:
        try:
            claim = ast.parse(f"{name}({rest}", mode="eval").body
        except (SyntaxError, ValueError):
            return False
        names = {node.id for node in ast.walk(claim) if isinstance(node, ast.Name)}
        used = literals.values(rest)
        is_comparison = isinstance(claim, ast.Compare) and names == {name}
        return is_comparison and len(used) > 1 and used <= given

    if len(given) < 2:
        return None
    question = _EXAMPLE.about(request, f"assert {name}(")
    rest = await extract(run, question, is_given, max_tokens=60, tries=1)
    return f"{name}({rest}" if rest else None


async def unmet_example(run: Run, source: Source, task: Task) -> str | None:
    """A call that the request spells out, with a result that the code does not yet give."""
    if source.language != "python" or not run.settings.uses("verify"):
        return None
    call = spelled_call(task.text, {s.qualified.partition(".")[0] for s in source.symbols})
    claims = [f"{call} == {result}" for result in results_after(call, task.text)] if call else []
    with suppress(DeniedError):
        if claims and await satisfies(run, source, "True"):  # The file can be run at all.
            unmet = [claim for claim in claims if not await satisfies(run, source, claim)]
            # With several left, a wrong pick would turn away the right edit.
            return unmet[0] if len(unmet) == 1 else None
    return None


async def satisfies(run: Run, source: Source, example: str | None) -> bool:
    """The code runs as if it were its file, which is left as it is."""
    if example is None:
        return True
    module = module_name(source.path)
    package = module if source.path.endswith("__init__.py") else module.rpartition(".")[0]
    scope = {"__name__": module, "__package__": package, "__file__": source.path}
    code = f"scope = {scope!r}\nexec({source.text!r}, scope)\nassert eval({example!r}, scope)"
    return (await Check(example, code).run(run)).passed
