"""Holding new Python code to an example that the request gives."""

import ast

from stilts.agent.narrow import Question, extract
from stilts.agent.playbooks.steps import literals
from stilts.agent.playbooks.steps.checks import Check, module_name
from stilts.agent.playbooks.steps.source import Source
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
    given = literals.values(request)

    def is_given(rest: str) -> bool:
        try:
            claim = ast.parse(f"{name}({rest}", mode="eval").body
        except (SyntaxError, ValueError):
            return False
        names = {node.id for node in ast.walk(claim) if isinstance(node, ast.Name)}
        used = literals.values(rest)
        return (
            isinstance(claim, ast.Compare) and names == {name} and len(used) > 1 and used <= given
        )

    if len(given) < 2:
        return None
    question = _EXAMPLE.about(request, f"assert {name}(")
    rest = await extract(run, question, is_given, max_tokens=60, tries=1)
    return f"{name}({rest}" if rest else None


async def satisfies(run: Run, source: Source, example: str | None) -> bool:
    """The code runs as if it were its file, which is left as it is."""
    if example is None:
        return True
    module = module_name(source.path)
    package = module if source.path.endswith("__init__.py") else module.rpartition(".")[0]
    scope = {"__name__": module, "__package__": package, "__file__": source.path}
    code = f"scope = {scope!r}\nexec({source.text!r}, scope)\nassert eval({example!r}, scope)"
    return (await Check(example, code).run(run)).passed
