"""Making a stranger's words fit a prompt or a message."""

from pydantic import ValidationError


def one_line(text: object, chars: int) -> str:
    words = "".join(c if c.isprintable() else " " for c in str(text)[: chars * 4]).split()
    line = " ".join(words)
    return line if len(line) <= chars else line[: chars - 3].rstrip() + "..."


def first_problem(error: ValidationError) -> str:
    """Without the value, which may be a secret."""
    problem = error.errors()[0]
    place, reason = ".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")
    return one_line(f"{place}: {reason}" if place else reason, 200).rstrip(".")
