"""Turning a call that the request spells out, and the result that it names, into a check."""

import ast
import re

from stilts.agent.narrow import Question, choose
from stilts.agent.playbooks.steps.checks import Check, module_name
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.run import Run

_EXPECTED = Question(
    "Give the result that the user wants.",
    [
        ("area(2, 3) comes back as 5. It ought to be 6.", "Wanted: 6"),
        ("I expect 'ab' from join('a', 'b'), yet I get 'a b'", "Wanted: 'ab'"),
    ],
    opening="Wanted:",
)
_LITERAL = re.compile(
    r"""(?<!\w)(?:b?'[^'\n]*'(?!\w)|"[^"\n]*"|\[[^\n]*?\]+|\{[^\n]*?\}+|\([^()\n]*,[^()\n]*\)"""
    r"""|-?\d+(?:\.\d+)?(?!\w)|True\b|False\b|None\b)"""
)
_TRACEBACK = re.compile(r'\b\w+(?:Error|Exception): .*|File "[^"\n]+",.*(?:\n {4}.*)*')
_DOTTED = re.compile(r"""(?<![\w.'"])\d+(?:\.\d+){2,}""")
_CONVERSIONS = ("list", "tuple", "set", "dict", "sorted", "str", "len", "sum", "range")
_LONGEST_CALL = 400


async def example_check(run: Run, task: Task) -> Check | None:
    """Only for Python, where a call can be made without a build."""
    for symbol in task.symbols:
        if symbol.kind != "constant" and symbol.path.endswith(".py"):
            name = symbol.qualified.partition(".")[0]
            if call := _call_of(name, task.text):
                return await _check(
                    run, task, f"from {module_name(symbol.path)} import {name}", call
                )
    return None


async def _check(run: Run, task: Task, imports: str, call: str) -> Check:
    setup = f"{imports}\nresult = {call}\n"
    rest = _TRACEBACK.sub(" ", task.text.replace(call, " "))
    rest = _DOTTED.sub(lambda version: repr(version[0]), rest)
    results = list(dict.fromkeys(filter(_is_literal, _LITERAL.findall(rest))))
    now = await Check(call, f"{setup}print(repr(result))").run(run)
    if now.passed and _is_literal(current := now.output.strip().rpartition("\n")[2]):
        results = [r for r in results if _value(r) != _value(current)] or results
    if not results:
        return Check(call, setup)
    wanted = next(iter(await choose(run, _EXPECTED.about(task.text), results)))
    complaint = f"{call} should be {wanted}, but is "
    # A version is written without quotes, and may be an object that prints as one.
    shown = "str(result)" if _DOTTED.fullmatch(wanted[1:-1]) else "result"
    claim = f"assert {shown} == {wanted}, {complaint!r} + repr(result)"
    return Check(f"{call} == {wanted}", setup + claim)


def _call_of(name: str, text: str) -> str | None:
    """The first call of it that needs nothing else, with any conversion that is put round it."""
    for opening in re.finditer(
        rf"\b(?:(?:{'|'.join(_CONVERSIONS)})\()*{re.escape(name)}[(.]", text
    ):
        stretch = text[opening.start() : opening.start() + _LONGEST_CALL]
        for closing in reversed(list(re.finditer(r"\)", stretch))):
            try:
                call = ast.parse(stretch[: closing.end()], mode="eval").body
            except (SyntaxError, ValueError):
                continue
            parts = list(ast.walk(call))
            names = {part.id for part in parts if isinstance(part, ast.Name)}
            has_input = any(isinstance(part, ast.Constant | ast.List | ast.Dict) for part in parts)
            if isinstance(call, ast.Call) and has_input and names <= {name, *_CONVERSIONS}:
                return stretch[: closing.end()]
    return None


def _value(literal: str) -> object:
    return ast.literal_eval(literal)


def _is_literal(text: str) -> bool:
    try:
        ast.literal_eval(text)
    except (SyntaxError, ValueError, TypeError, RecursionError):
        return False
    return True
