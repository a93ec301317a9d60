"""What the tools on the index share: a refresh before every answer, and text that fits."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from stilts.knowledge.index import Refreshed
from stilts.tools.context import ToolContext

_COUNT_CHARS = 30
"""The room kept for saying how many entries were left out."""


def refresh(context: ToolContext) -> Refreshed:
    return context.index.refresh(context.emit)


def gaps(context: ToolContext, state: Refreshed) -> list[str]:
    """Each limit that kept files out of the index."""
    limits = context.workspace.settings
    notes = []
    if not state.complete:
        notes.append(
            f"The index is partial: it stops at {limits.max_files:,} files (workspace.max_files) "
            f"or {limits.max_search_bytes:,} bytes (workspace.max_search_bytes)."
        )
    if state.too_large:
        notes.append(
            f"Files over {limits.max_file_bytes:,} bytes (workspace.max_file_bytes) "
            f"are not indexed: {state.too_large:,}."
        )
    return notes


def fit(
    context: ToolContext, state: Refreshed, entries: Sequence[str], more_notes: Sequence[str] = ()
) -> str:
    """The first entries that fit `max_chars`, then what was left out."""
    notes = [*gaps(context, state), *more_notes]
    room = max(context.max_chars - _COUNT_CHARS - len(" ".join(notes)), context.max_chars // 4)
    count = bisect_right(list(accumulate(len(entry) + 1 for entry in entries)), room)
    shown = entries[:count] or [entries[0][:room] + "…"]
    if left_out := len(entries) - len(shown):
        notes.insert(0, f"{left_out:,} more not shown.")
    return "\n".join([*shown, f"[{' '.join(notes)}]"] if notes else shown)
