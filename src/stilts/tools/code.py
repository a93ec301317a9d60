"""Tools that search the index."""

import heapq
from collections.abc import Sequence
from itertools import islice
from typing import Annotated

from pydantic import Field

from stilts.core.messages import Frozen
from stilts.core.tool import Effect, ToolResult
from stilts.knowledge.index import Passage, Refreshed
from stilts.knowledge.standing import standing
from stilts.knowledge.terms import rank
from stilts.tools.context import ToolContext
from stilts.tools.indexed import fit, refresh
from stilts.tools.tool import tool

_MAX_RESULTS = 50
_SHOWN_LINES = 4
_LINE_CHARS = 160
_MAP_PASSAGES = 60
_MAP_SYMBOLS = 4
_DOCUMENT_SECONDS = 5
_NOTHING = "Nothing matches. Try other words, or search_code for exact text."

Where = Annotated[str, Field(description="only this file or folder")]


class Found(Frozen):
    passages: tuple[Passage, ...]
    """Best first and whole, though the text shows only some lines of each."""
    complete: bool
    """False if a limit kept any file out of the index."""


class RankedFile(Frozen):
    path: str
    score: float
    symbols: tuple[str, ...]


class RankedFiles(Frozen):
    files: tuple[RankedFile, ...]


@tool(Effect.READ)
def index_workspace(context: ToolContext) -> ToolResult:
    """Update the index and count its files."""
    state = refresh(context)
    summary = f"Files indexed: {state.files:,} ({state.updated:,} read, {state.removed:,} removed)."
    return ToolResult(fit(context, state, [summary]), state)


@tool(Effect.READ)
def search_index(context: ToolContext, query: str, path: Where = "", limit: int = 5) -> ToolResult:
    """Find code and docs by a description in words."""
    return _search(context, query, path, limit, vectors=False)


@tool(Effect.READ)
def index_code_semantics(context: ToolContext) -> ToolResult:
    """Compute the vectors for semantic_code_search."""
    state = refresh(context)
    context.index.embed(context.emit)
    return ToolResult(fit(context, state, [f"Files with vectors: {state.files:,}."]), state)


@tool(Effect.READ)
def semantic_code_search(
    context: ToolContext, query: str, path: Where = "", limit: int = 5
) -> ToolResult:
    """Find code by words and by vector similarity."""
    return _search(context, query, path, limit, vectors=True)


@tool(Effect.READ)
def codebase_map(context: ToolContext, goal: str = "", limit: int = 10) -> ToolResult:
    """Rank the files that matter for a goal."""
    state = refresh(context)
    limit = _clamped(limit)
    files = _files_for(context, goal)[:limit] if goal.strip() else _central_files(context, limit)
    lines = [f"{file.path}: {', '.join(file.symbols)}".removesuffix(": ") for file in files]
    return ToolResult(fit(context, state, lines or [_NOTHING]), RankedFiles(files=tuple(files)))


def _search(context: ToolContext, query: str, path: str, limit: int, vectors: bool) -> ToolResult:
    paths = [context.workspace.name(context.workspace.existing(path))] if path else []
    state = refresh(context)
    if vectors:
        context.index.embed(context.emit)
    passages = context.index.search(query, limit=_clamped(limit), paths=paths, vectors=vectors)
    entries = [(passage.coverage, _excerpt(passage, query)) for passage in passages]
    quoted, notes = _in_documents(context, state, query, paths, _clamped(limit))
    # The two indexes score differently, so they are merged by how much of the query they hold.
    merged = islice(heapq.merge(entries, quoted, key=lambda entry: -entry[0]), _clamped(limit))
    text = fit(context, state, [entry for _, entry in merged] or [_NOTHING], notes)
    complete = state.complete and not state.too_large
    return ToolResult(text, Found(passages=tuple(passages), complete=complete))


def _in_documents(
    context: ToolContext, state: Refreshed, query: str, paths: Sequence[str], limit: int
) -> tuple[list[tuple[float, str]], list[str]]:
    """The coverage and text of the best passages of PDF and Office files, and what was not read."""
    within = tuple(f"{path}/" for path in paths if path != ".") or ("",)
    files = {name: file for name, file in state.documents.items() if f"{name}/".startswith(within)}
    if not files:
        return [], []
    found = context.documents.collect(files, _DOCUMENT_SECONDS, context.emit)
    entries = [
        (hit.coverage, f"{hit.path} ({hit.block.place})\n{hit.block.text}")
        for hit in context.documents.search(found.readings, query, limit)
    ]
    unread = found.unread + len(found.refusals)
    note = f"Documents not searched: {unread:,}. document_ingest reads them, or says why not."
    return entries, [note] * bool(unread)


def _excerpt(passage: Passage, query: str) -> str:
    """Where a passage is, with its opening line and those that match best."""
    lines = [line.strip()[:_LINE_CHARS] for line in passage.text.split("\n")]
    matching = [position for position, _, _ in rank(query, lines)]
    filled = [position for position, line in enumerate(lines) if any(map(str.isalnum, line))]
    chosen = list(dict.fromkeys([*filled[:1], *matching, *filled]))[:_SHOWN_LINES]
    heading = f"{passage.path}:{passage.start}-{passage.end} {passage.symbol}".rstrip()
    return "\n".join([heading, *(f"{passage.start + n}: {lines[n]}" for n in sorted(chosen))])


def _files_for(context: ToolContext, goal: str) -> list[RankedFile]:
    by_file: dict[str, list[Passage]] = {}
    for passage in context.index.search(goal, limit=_MAP_PASSAGES):
        by_file.setdefault(passage.path, []).append(passage)
    # Each further passage counts for less, so that a long file cannot win by its length.
    files = [
        _ranked(path, sum(p.score / 3**n for n, p in enumerate(found)), [p.symbol for p in found])
        for path, found in by_file.items()
    ]
    return sorted(files, key=lambda file: -file.score)


def _central_files(context: ToolContext, limit: int) -> list[RankedFile]:
    """The project's own most imported files, then those nearest the top."""
    importers = dict.fromkeys(context.index.files(), 0)
    for imported in context.index.import_graph().values():
        for path in imported:
            importers[path] += 1
    weights = {path: count * standing(path, "") ** 2 for path, count in importers.items()}
    paths = sorted(weights, key=lambda path: (-weights[path], path.count("/")))[:limit]
    return [_ranked(path, importers[path], _largest_symbols(context, path)) for path in paths]


def _largest_symbols(context: ToolContext, path: str) -> list[str]:
    outermost = [s for s in context.index.symbols(path) if s.name == s.qualified]
    return [symbol.name for symbol in sorted(outermost, key=lambda s: s.start - s.end)]


def _ranked(path: str, score: float, symbols: Sequence[str]) -> RankedFile:
    names = tuple(dict.fromkeys(filter(None, symbols)))
    return RankedFile(path=path, score=score, symbols=names[:_MAP_SYMBOLS])


def _clamped(limit: int) -> int:
    return min(max(limit, 1), _MAX_RESULTS)
