"""Turning a call that the request spells out, and the result that it names, into a check."""

import ast
import re
from collections.abc import Collection

from stilts.agent.narrow import Question, choose
from stilts.agent.playbooks.steps import literals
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
    r"""|(?<!\d:)-?\d+(?:\.\d+)?(?!\w|:\d)|True\b|False\b|None\b)"""
)
_TRACEBACK = re.compile(r'\b\w+(?:Error|Exception): .*|File "[^"\n]+",.*(?:\n {4}.*)*')
_DOTTED = re.compile(r"""(?<![\w.'"])\d+(?:\.\d+){2,}""")
_GIVES = re.compile(r"(?:^`? (?:is|should be)|[-=]>|==|\b(?:give|return|yield|produce)s?) +`?")
_ATTRIBUTE = re.compile(r"(?:\.[a-z_]\w*)+\b(?!\()")
_CONVERSIONS = ("list", "tuple", "set", "dict", "sorted", "str", "len", "sum", "range")
_LONGEST_CALL = 400


async def example_check(run: Run, task: Task) -> Check | None:
    """Only for Python, where a call can be made without a build."""
    imports = _imports(task)
    if not (call := spelled_call(task.text, imports)):
        return None
    needed = [line for name, line in imports.items() if literals.has_word(call, name)]
    return await _check(run, task, "\n".join(needed), call)


def _imports(task: Task) -> dict[str, str]:
    """How to get at each module and definition that the request names."""
    modules = {module_name(path) for path in task.files if path.endswith(".py")}
    imports = {
        name.partition(".")[0]: f"import {module}"
        for name in literals.code_names(task.text)
        if (module := name.rpartition(".")[0]) in modules
    }
    for symbol in task.symbols:
        package, _, module = module_name(symbol.path).rpartition(".")
        if package and f"{module}.{symbol.name}(" in task.text:
            imports.setdefault(module, f"from {package} import {module}")
        if symbol.kind != "constant" and symbol.path.endswith(".py"):
            name = symbol.qualified.partition(".")[0]
            imports.setdefault(name, f"from {module_name(symbol.path)} import {name}")
    return imports


async def _check(run: Run, task: Task, imports: str, call: str) -> Check:
    setup = f"{imports}\nresult = {call}\n"
    rest = _TRACEBACK.sub(" ", task.text.replace(call, " "))
    rest = _DOTTED.sub(lambda version: repr(version[0]), rest)
    results = list(dict.fromkeys(filter(_is_literal, _LITERAL.findall(rest))))
    now = await Check(call, f"{setup}print(repr(result))").run(run)
    if now.passed and _is_literal(current := now.output.strip().rpartition("\n")[2]):
        results = _written_bare(_value(current), rest) or results
        others = [r for r in results if _value(r) != _value(current)]
        # A complaint that gives only the truth value that comes out wants the other one.
        if results == [current] and current in ("True", "False"):
            others = [str(not _value(current))]
        results = others or results
    if not results:
        return Check(call, setup)
    wanted = next(iter(await choose(run, _EXPECTED.about(task.text), results)))
    complaint = f"{call} should be {wanted}, but is "
    # A version is written without quotes, and may be an object that prints as one.
    shown = "str(result)" if _DOTTED.fullmatch(wanted[1:-1]) else "result"
    claim = f"assert {shown} == {wanted}, {complaint!r} + repr(result)"
    return Check(f"{call} == {wanted}", setup + claim)


def _written_bare(result: object, request: str) -> list[str]:
    """A text such as 4:05 is given without quotes. Its rivals differ from it only in digits."""
    if not (isinstance(result, str) and result in request):
        return []
    if result in literals.quotations(request) or not re.search(r"\d", result):
        return []
    shape = r"\d+".join(map(re.escape, re.split(r"\d+", result)))
    alike = dict.fromkeys(re.findall(rf"(?<![\w.]){shape}(?!\w)", request))
    return [*map(repr, alike)] if len(alike) > 1 else []


def spelled_call(text: str, known: Collection[str]) -> str | None:
    """The first call that needs only these names, with any conversion that is put round it."""
    if not known:
        return None
    conversions, names = ("|".join(map(re.escape, each)) for each in (_CONVERSIONS, known))
    for opening in re.finditer(rf"\b(?:(?:{conversions})\()*(?:{names})[(.]", text):
        stretch = text[opening.start() : opening.start() + _LONGEST_CALL]
        for closing in reversed(list(re.finditer(r"\)", stretch))):
            try:
                call = ast.parse(stretch[: closing.end()], mode="eval").body
            except (SyntaxError, ValueError):
                continue
            parts = list(ast.walk(call))
            used = {part.id for part in parts if isinstance(part, ast.Name)}
            has_input = any(isinstance(part, ast.Constant | ast.List | ast.Dict) for part in parts)
            if isinstance(call, ast.Call) and has_input and used <= {*known, *_CONVERSIONS}:
                attribute = _ATTRIBUTE.match(stretch, closing.end())
                return stretch[: (attribute or closing).end()]
    return None


def results_after(call: str, text: str) -> list[str]:
    """The values that the text says a call gives or should give, as far as the next call."""
    rest = re.split(r"\w\(", text.partition(call)[2])[0]
    stated = (_LITERAL.match(rest, cue.end()) for cue in _GIVES.finditer(rest))
    return list(dict.fromkeys(found[0] for found in stated if found and _is_literal(found[0])))


def _value(literal: str) -> object:
    return ast.literal_eval(literal)


def _is_literal(text: str) -> bool:
    try:
        ast.literal_eval(text)
    except (SyntaxError, ValueError, TypeError, RecursionError):
        return False
    return True
