"""Tools that look at files. Each fits `max_chars`, and says what it left out."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Annotated

from pydantic import Field

from stilts.core.errors import ToolError
from stilts.core.messages import Frozen
from stilts.core.tool import Effect, ToolResult
from stilts.knowledge.documents.reading import is_document, is_image
from stilts.tools.attached import locate
from stilts.tools.context import ToolContext
from stilts.tools.tool import tool
from stilts.workspace.globs import find_files
from stilts.workspace.search import Hit, search
from stilts.workspace.text import read_text
from stilts.workspace.walk import walk

_NOTE_CHARS = 220
"""The room kept for saying what was left out."""
_MATCH_CHARS = 240
_MAX_CONTEXT = 20


class FileList(Frozen):
    names: tuple[str, ...]
    total: int


class Match(Frozen):
    path: str
    line: int
    text: str


class Matches(Frozen):
    matches: tuple[Match, ...]
    total: int


class Excerpt(Frozen):
    path: str
    start: int
    end: int
    total_lines: int


@tool(Effect.READ, "find_files")
def list_files(
    context: ToolContext,
    pattern: Annotated[str, Field(description="glob, folder or name")] = "",
) -> ToolResult:
    """List the project's files."""
    listing = find_files(context.workspace, pattern)
    limit = context.workspace.settings.max_files
    notes = [] if listing.complete else [f"Stopped at {limit:,} files (workspace.max_files)."]
    # When not all fit, the files nearest the top say the most about a project.
    names = sorted((_printable(file.name) for file in listing.files), key=lambda n: n.count("/"))
    count = _how_many_fit(names, _room(context, notes))
    shown = sorted(names[:count])
    if left_out := names[count:]:
        folders = Counter(name[: name.rfind("/") + 1] or "./" for name in left_out)
        notes.append(f"{len(left_out):,} more files: {_tally(folders)}. Narrow the pattern.")
    nothing = f"No files match {pattern}." if pattern else "There are no files."
    return _result(shown or [nothing], notes, FileList(names=tuple(shown), total=len(names)))


@tool(Effect.READ, "search_files")
def search_code(
    tool_context: ToolContext,
    query: Annotated[str, Field(description="text or regex")],
    context: Annotated[int, Field(description="lines around each match")] = 0,
) -> ToolResult:
    """Find the lines that hold some text, in all files."""
    findings = search(tool_context.workspace, query, min(max(context, 0), _MAX_CONTEXT))
    notes = [_printable(gap) for gap in findings.gaps]
    room = _room(tool_context, notes)
    width = min(_MATCH_CHARS, room // 2)
    blocks = _blocks(findings.hits, width)
    shown = findings.hits[: _how_many_fit(blocks, room)]
    blocks = blocks[: len(shown)]
    if findings.hits and not shown:
        shown = findings.hits[:1]
        blocks = [_match_line(shown[0], width)]
        notes.append("The context does not fit.")
    if left_out := findings.counts - Counter(hit.name for hit in shown):
        notes.append(f"{left_out.total():,} more matches: {_tally(left_out)}. Narrow the query.")
    matches = tuple(
        Match(path=_printable(hit.name), line=hit.line, text=_around(hit.text, hit.column, width))
        for hit in shown
    )
    details = Matches(matches=matches, total=findings.counts.total())
    if not blocks and any(is_document(file.name) for file in walk(tool_context.workspace).files):
        notes.append(
            'PDF and Office files were not searched: use document_ingest(path=".", query).'
        )
    return _result(blocks or ["No matches. Try one word or a shorter name."], notes, details)


@tool(Effect.READ, "open_section")
def read_file(context: ToolContext, path: str, start: int = 1, end: int = 0) -> ToolResult:
    """Read a file, or its lines from start to end."""
    real, name = locate(context, path)
    name = _printable(name)
    if is_document(name) or is_image(name):
        raise ToolError(f"{name} is binary. Read it with document_ingest(path, pages?, query?).")
    text = read_text(real, context.workspace.settings).text
    if not text:
        return ToolResult(f"{name} is empty.", Excerpt(path=name, start=0, end=0, total_lines=0))
    lines = text.removesuffix("\n").split("\n")
    start, end = max(start, 1), min(end, len(lines)) if end > 0 else len(lines)
    if start > len(lines):
        raise ToolError(f"{name} has only {len(lines)} lines, so it has no line {start}.")
    if end < start:
        raise ToolError(f"`end` ({end}) is before `start` ({start}). Both are line numbers.")
    room = _room(context, [])
    numbered = [f"{n}: {lines[n - 1]}" for n in range(start, min(end, start + room) + 1)]
    shown = numbered[: _how_many_fit(numbered, room)]
    notes = []
    if not shown:
        shown = [numbered[0][:room] + "…"]
        notes.append(
            f"Line {start} is cut: it has {len(lines[start - 1]):,} characters. "
            "search_code shows the text round a word in it."
        )
    last = start + len(shown) - 1
    if last - start + 1 < len(lines):
        more = f" Continue with start={last + 1}." if last < len(lines) else ""
        notes.append(f"Lines {start}-{last} of {len(lines)}.{more}")
    return _result(shown, notes, Excerpt(path=name, start=start, end=last, total_lines=len(lines)))


def _blocks(hits: Sequence[Hit], width: int) -> list[str]:
    """Each hit with its context, as grep prints it. No line is shown twice."""
    blocks = []
    shown = ("", 0)
    for index, hit in enumerate(hits):
        following = hits[index + 1] if index + 1 < len(hits) else None
        gap = following.line - hit.line - 1 if following and following.name == hit.name else None
        after = hit.after[:gap]
        first = hit.line - len(hit.before)
        lines = [
            _match_line(hit, width)
            if number == hit.line
            else f"{_printable(hit.name)}-{number}- {_around(text, 0, width)}"
            for number, text in enumerate([*hit.before, hit.text, *after], first)
            if (hit.name, number) > shown
        ]
        blocks.append("\n".join(lines))
        shown = (hit.name, hit.line + len(after))
    return blocks


def _match_line(hit: Hit, width: int) -> str:
    return f"{_printable(hit.name)}:{hit.line}: {_around(hit.text, hit.column, width)}"


def _around(line: str, column: int, width: int) -> str:
    start = max(0, min(column - width // 3, len(line) - width))
    return "…" * (start > 0) + line[start : start + width] + "…" * (start + width < len(line))


def _room(context: ToolContext, notes: Sequence[str]) -> int:
    return max(context.max_chars - _NOTE_CHARS - len(" ".join(notes)), context.max_chars // 4)


def _how_many_fit(lines: Iterable[str], room: int) -> int:
    return bisect_right(list(accumulate(len(line) + 1 for line in lines)), room)


def _tally(counts: Counter[str]) -> str:
    """The places with the most, in few enough characters for a note."""
    places = [f"{count:,} in {_printable(place)}" for place, count in counts.most_common(5)]
    shown = places[: _how_many_fit(places, _NOTE_CHARS // 2)]
    return ", ".join(shown if len(shown) == len(counts) else [*shown, "…"])


def _printable(name: str) -> str:
    """A file's name may hold a newline, or bytes that are not text."""
    return name if name.isprintable() else repr(name)[1:-1]


def _result(lines: Sequence[str], notes: Sequence[str], details: Frozen) -> ToolResult:
    footer = [f"[{' '.join(notes)}]"] if notes else []
    return ToolResult("\n".join([*lines, *footer]), details)
