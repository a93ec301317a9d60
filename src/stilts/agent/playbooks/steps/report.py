"""Saying what a turn changed, from the record."""

from stilts.agent.run import Run
from stilts.core.markdown import fenced

_MOST_LINES = 16
_LINE_CHARS = 160


def changes(run: Run) -> str:
    """The files, and the lines that differ if they are few."""
    turn = run.executor.turn
    differing = [
        line[:_LINE_CHARS]
        for line in turn.diff().split("\n")
        if line.startswith(("+", "-"))
        and not line.startswith(("+++ ", "--- "))
        and line[1:].strip()
    ]
    shown = [fenced("\n".join(differing[:_MOST_LINES]), "diff")] if differing else []
    if len(differing) > _MOST_LINES:
        shown.append(f"({len(differing) - _MOST_LINES:,} more lines)")
    return "\n".join([f"Changed {', '.join(turn.changed)}" + ":" * bool(shown), *shown])
