"""A plan's Markdown, and keeping it with the session."""

import re
from collections.abc import Iterator

from stilts.core.errors import ToolError
from stilts.core.events import Emit, PlanUpdated
from stilts.store.log import Log

MOST_CHARS = 8_000

_ITEM = re.compile(r"^(?:(?:[-*+]|\d{1,3}[.)]) +(?:\[([ xX]?)\] +)?|\[([ xX]?)\] +)(?=\S)", re.M)
_OPEN, _DONE = "- [ ] ", "- [x] "


def as_checklist(text: str) -> str:
    """With each item of any Markdown list as a box. Without a list, each line is an item."""
    text = text.replace("\r\n", "\n").strip()
    if not has_items(text):
        return "\n".join(_OPEN + line.strip() for line in text.split("\n") if line.strip())
    return _ITEM.sub(lambda item: _DONE if "x" in item[0].lower() else _OPEN, text)


def has_items(text: str) -> bool:
    return bool(_ITEM.search(text))


def has_boxes(text: str) -> bool:
    return any("[" in item[0] for item in _ITEM.finditer(text))


def open_steps(checklist: str) -> Iterator[str]:
    return (line.removeprefix(_OPEN) for line in checklist.split("\n") if line.startswith(_OPEN))


def ticked(checklist: str, step: str) -> str:
    return f"{checklist}\n".replace(f"{_OPEN}{step}\n", f"{_DONE}{step}\n", 1).removesuffix("\n")


def keep(log: Log, emit: Emit, text: str) -> None:
    if len(text) > MOST_CHARS:
        raise ToolError(f"A plan holds up to {MOST_CHARS:,} characters. Use fewer, shorter steps.")
    log.append(log.plan.model_copy(update={"text": as_checklist(text)}))
    emit(PlanUpdated(content=log.plan.text))
