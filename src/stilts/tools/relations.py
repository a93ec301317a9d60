"""Tools that follow definitions, calls and imports."""

import posixpath
from collections import defaultdict
from typing import Annotated

from pydantic import Field

from stilts.core.errors import ToolError
from stilts.core.messages import Frozen
from stilts.core.tool import Effect, ToolResult
from stilts.knowledge.index import Call, Index, Symbol
from stilts.knowledge.outline import split_lines
from stilts.knowledge.standing import is_test
from stilts.tools.context import ToolContext
from stilts.tools.indexed import fit, refresh
from stilts.tools.tool import tool
from stilts.workspace.text import read_text

_SOURCE_LINES = 30
_LINE_CHARS = 160
_DEPTH = 3
_MAX_FOLLOWED = 40
"""The most callers whose own callers are looked up, at each step."""

Target = Annotated[str, Field(description="symbol or file")]


class SymbolContext(Frozen):
    definitions: tuple[Symbol, ...]
    callers: tuple[Call, ...]


class Links(Frozen):
    """Calls for a symbol, as `path:line name`. Imports for a file, as paths."""

    uses: tuple[str, ...]
    used_by: tuple[str, ...]


class Impact(Frozen):
    steps: dict[str, int]
    """Each file that may be affected, with how many calls or imports away it is."""
    tests: tuple[str, ...]


@tool(Effect.READ)
def symbol_context(context: ToolContext, symbol: str) -> ToolResult:
    """Show a symbol's definition and callers."""
    state = refresh(context)
    first, *others = definitions = _definitions(context.index, symbol)
    calls = context.index.callers(first.name)
    entries = [
        f"{first.path}:{first.start}-{first.end} {first.kind} {first.qualified}",
        *_source(context, first),
        *(f"Also defined at {_place(other)}" for other in others),
        *([f"Called at {_call_place(call)}" for call in calls] or ["No calls found."]),
    ]
    details = SymbolContext(definitions=tuple(definitions), callers=tuple(calls))
    return ToolResult(fit(context, state, entries), details)


@tool(Effect.READ)
def code_graph(context: ToolContext, target: Target) -> ToolResult:
    """List the calls or imports to and from a target."""
    state, index = refresh(context), context.index
    if path := _file(context, target):
        outward, inward = "Imports", "Imported by"
        uses, used_by = index.imports(path), index.importers(path)
    else:
        outward, inward = "Calls", "Called at"
        definitions = _definitions(index, target)
        uses = list(dict.fromkeys(_place(c) for d in definitions for c in index.callees(d)))
        used_by = [_call_place(call) for call in index.callers(definitions[0].name)]
    entries = [f"{outward} {use}" for use in uses] + [f"{inward} {user}" for user in used_by]
    text = fit(context, state, entries or [f"No calls or imports link {target} to other code."])
    return ToolResult(text, Links(uses=tuple(uses), used_by=tuple(used_by)))


@tool(Effect.READ)
def impact_map(context: ToolContext, target: Target) -> ToolResult:
    """List the files and tests that a change may affect."""
    state, index = refresh(context), context.index
    path = _file(context, target)
    steps = _importing(index, path) if path else _using(index, _definitions(index, target))
    tests = tuple(filter(is_test, steps))
    entries = [
        f"{name} ({'direct' if step == 1 else 'indirect'}{', test' * is_test(name)})"
        for name, step in steps.items()
    ]
    text = fit(context, state, entries or [f"No file is known to depend on {target}."])
    return ToolResult(text, Impact(steps=steps, tests=tests))


def _importers(index: Index) -> defaultdict[str, set[str]]:
    importers = defaultdict(set)
    for importer, imported in index.import_graph().items():
        for path in imported:
            importers[path].add(importer)
    return importers


def _importing(index: Index, path: str) -> dict[str, int]:
    importers = _importers(index)
    steps: dict[str, int] = {}
    reached = {path}
    for step in range(1, _DEPTH + 1):
        reached = {name for file in reached for name in importers[file]} - {path, *steps}
        steps |= dict.fromkeys(sorted(reached), step)
    return steps


def _using(index: Index, definitions: list[Symbol]) -> dict[str, int]:
    """The files that mention a name, then those that call its callers."""
    importers = _importers(index)
    steps = dict.fromkeys(index.mentions(definitions[0].name), 1)
    followed: list[Symbol] = []
    reached = definitions
    for step in range(1, _DEPTH + 1):
        followed += reached
        # Other things share a name such as `add`, so a call counts only where it can see this one.
        calls = [
            call
            for symbol in reached[:_MAX_FOLLOWED]
            for call in index.callers(_called_as(symbol))
            if call.path in importers[symbol.path] or _share_scope(call.path, symbol.path)
        ]
        for call in calls:
            steps.setdefault(call.path, step)
        callers = dict.fromkeys(call.caller for call in calls if call.caller)
        reached = [caller for caller in callers if caller not in followed]
    return steps


def _share_scope(first: str, second: str) -> bool:
    """Python and JavaScript need an import. In most other languages, one folder is one scope."""
    if first.endswith((".py", ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx")):
        return first == second
    return posixpath.dirname(first) == posixpath.dirname(second)


def _called_as(symbol: Symbol) -> str:
    """A constructor is called by the name of its class."""
    owner = symbol.qualified.rpartition(".")[0].rpartition(".")[2]
    return owner if owner and symbol.name in ("__init__", "constructor") else symbol.name


def _file(context: ToolContext, target: str) -> str | None:
    """The file that a target names, if it is no symbol."""
    real = context.workspace.resolve(target)
    if real.is_file():
        return context.workspace.name(real)
    if "/" in target and not real.exists():
        raise context.workspace.missing(target)
    return None


def _definitions(index: Index, name: str) -> list[Symbol]:
    if found := index.definitions(name):
        return found
    near = dict.fromkeys(passage.symbol for passage in index.search(name, limit=3))
    advice = f"Related: {', '.join(filter(None, near))}." if any(near) else "Try search_index."
    raise ToolError(f"No definition of {name[:80]!r} was found. {advice}")


def _source(context: ToolContext, symbol: Symbol) -> list[str]:
    workspace = context.workspace
    lines = split_lines(read_text(workspace.existing(symbol.path), workspace.settings).text)
    last = min(symbol.end, symbol.start + _SOURCE_LINES - 1)
    shown = enumerate(lines[symbol.start - 1 : last], symbol.start)
    return [f"{n}: {line[:_LINE_CHARS]}" for n, line in shown] + ["…"] * (last < symbol.end)


def _place(symbol: Symbol) -> str:
    return f"{symbol.path}:{symbol.start} {symbol.qualified}"


def _call_place(call: Call) -> str:
    return f"{call.path}:{call.line} {call.caller.qualified if call.caller else ''}".rstrip()
