"""Applying a unified diff, each hunk where its context is."""

from collections.abc import Sequence
from typing import NamedTuple

from stilts.core.errors import ToolError
from stilts.workspace.draft import Draft
from stilts.workspace.matching import Finder
from stilts.workspace.patch_reader import NO_FILE, FilePatch, Hunk, read_patch


class _Splice(NamedTuple):
    start: int
    end: int
    lines: list[str]


def apply_patch(draft: Draft, patch: str, *, allow_delete: bool) -> None:
    for file in read_patch(patch):
        source, target = _names(draft, file)
        if target == NO_FILE:
            _delete(draft, source, file.hunks, allow_delete)
        elif source == NO_FILE or (_only_adds(file.hunks) and not draft.exists(source)):
            draft.create(target, _new_text(target, file.hunks))
        elif source != target and (draft.exists(source) or not draft.exists(target)):
            draft.move(source, target)
            if file.hunks:
                draft.write(target, _patched(source, draft.read(target), file.hunks))
        elif file.hunks:
            draft.write(target, _patched(target, draft.read(target), file.hunks))
        else:
            raise ToolError(f"The patch has no changed lines for {target}.")


def _names(draft: Draft, file: FilePatch) -> tuple[str, str]:
    """Without git's a/ and b/, unless that is a real folder named on both sides."""
    source, target = file.source, file.target
    if source != target:
        return source.removeprefix("a/"), target.removeprefix("b/")
    if source.startswith(("a/", "b/")) and not draft.exists(source):
        return source[2:], target[2:]
    return source, target


def _only_adds(hunks: Sequence[Hunk]) -> bool:
    return len(hunks) == 1 and hunks[0].inserts and hunks[0].start == 0


def _delete(draft: Draft, name: str, hunks: Sequence[Hunk], allowed: bool) -> None:
    if not allowed:
        raise ToolError(f"The patch deletes {name}. If that is meant, set allow_delete to true.")
    if hunks and _patched(name, draft.read(name), hunks).strip():
        raise ToolError(f"{name} holds more than the patch removes. Use delete_file to delete it.")
    draft.delete(name)


def _new_text(name: str, hunks: Sequence[Hunk]) -> str:
    for hunk in hunks:
        if stray := next(
            (line for line in hunk.lines if line.strip() and line[0] not in "+\\"), ""
        ):
            raise ToolError(f"{name} is new, so each line must start with +. Not: {stray[:80]!r}")
    text = "".join(f"{line}\n" for hunk in hunks for line in hunk.side("+"))
    return text[:-1] if hunks and hunks[-1].lacks_final_newline("+") else text


def _patched(name: str, text: str, hunks: Sequence[Hunk]) -> str:
    lines = text.removesuffix("\n").split("\n") if text else []
    final_newline = text.endswith("\n") or not text
    finder = Finder(name, lines)
    splices = []
    for hunk in hunks:
        splice = _place(name, hunk, finder, len(lines))
        splices.append(_without_context(splice, lines))
        if splice.end == len(lines) and any(map(hunk.lacks_final_newline, "+-")):
            final_newline = not hunk.lacks_final_newline("+")
    result: list[str] = []
    done = 0
    for start, end, new in sorted(splices, key=lambda splice: (splice.start, splice.end)):
        if start < done:
            raise ToolError(f"Two hunks change line {start + 1} of {name}. Merge them into one.")
        result += lines[done:start] + new
        done = end
    result += lines[done:]
    return "\n".join(result) + "\n" * bool(result and final_newline)


def _place(name: str, hunk: Hunk, finder: Finder, length: int) -> _Splice:
    old, new = hunk.side("-"), hunk.side("+")
    if old:
        start, fitted = finder.fit(old, new, hunk.start)
        return _Splice(start, start + len(old), fitted)
    if length == 0:
        return _Splice(0, 0, new)
    if hunk.inserts and hunk.start is not None and hunk.start <= length:
        return _Splice(hunk.start, hunk.start, new)
    raise ToolError(f"A hunk for {name} has no context. Add the unchanged lines next to it.")


def _without_context(splice: _Splice, lines: Sequence[str]) -> _Splice:
    """Only the lines that change, because neighbouring hunks often share their context."""
    start, end, new = splice
    first, last = 0, len(new)
    while start < end and first < last and lines[start] == new[first]:
        start, first = start + 1, first + 1
    while start < end and first < last and lines[end - 1] == new[last - 1]:
        end, last = end - 1, last - 1
    return _Splice(start, end, new[first:last])
