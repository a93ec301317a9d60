"""One memory, and what it must be like to be stored."""

import re
import time
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

from stilts.core.errors import UsageError
from stilts.knowledge.memory.secrets import holds_secret, own_secrets

Kind = Literal["fact", "preference", "decision", "lesson"]

MAX_CHARS = 1_000
MAX_LABEL_CHARS = 200
DAY = 86_400

_NOT_TEXT = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_YEAR_3000 = 32_503_680_000


@dataclass(frozen=True)
class Memory:
    content: str
    topic: str = ""
    kind: Kind = "fact"
    source: str = "user"
    confidence: float = 1.0
    project: str = ""
    """A workspace's folder. Empty means every project."""
    confirmed: float = field(default_factory=time.time)
    """When it was stored, or last said to hold."""
    stale: bool = False
    accesses: int = 0
    superseded_by: int | None = None
    id: int = 0

    @property
    def text(self) -> str:
        return f"{self.topic}: {self.content}" if self.topic else self.content

    def is_old(self, days: int) -> bool:
        return time.time() - self.confirmed > days * DAY

    def line(self, old_after_days: int) -> str:
        """With what a reader needs in order to weigh it."""
        marks = {
            f"from {self.source}": True,
            f"confidence {self.confidence:.0%}": self.confidence < 1,
            "old": self.is_old(old_after_days),
            "stale": self.stale,
            f"replaced by #{self.superseded_by}": self.superseded_by is not None,
        }
        shown = ", ".join(mark for mark, applies in marks.items() if applies)
        return f"#{self.id} [{self.kind}, {shown}] {self.text}"


def checked(memory: Memory, secrets: list[str] | None = None) -> Memory:
    """The memory with each text on one line. One that may not be stored raises `UsageError`."""
    content = _one_line(memory.content, "memory", MAX_CHARS)
    topic = _one_line(memory.topic, "topic", MAX_LABEL_CHARS)
    source = _one_line(memory.source, "source", MAX_LABEL_CHARS)
    if not content:
        raise UsageError("The memory is empty. Say what to remember.")
    if memory.kind not in get_args(Kind):
        raise UsageError(f"The kind must be one of: {', '.join(get_args(Kind))}.")
    if not 0 <= memory.confidence <= 1:
        raise UsageError("The confidence must be from 0 to 1.")
    if not (0 <= memory.confirmed < _YEAR_3000 and 0 <= memory.accesses < 2**62):
        raise UsageError("The date or the access count is out of range. Leave it out.")
    known = own_secrets() if secrets is None else secrets
    # A topic may name what the content is: "Password", then "hunter2".
    labelled = f"{topic}: {content}" if topic and " " not in content else f"{topic}\n{content}"
    if holds_secret(labelled, known) or holds_secret(source, known):
        raise UsageError(
            "That looks like a password, key or token, so it was not stored."
            " Say where the secret is kept instead."
        )
    return replace(memory, content=content, topic=topic, source=source)


def _one_line(text: str, name: str, limit: int) -> str:
    text = " ".join(text.split())
    if len(text) > limit:
        raise UsageError(
            f"The {name} has {len(text):,} characters, and the limit is {limit:,}. Shorten it."
        )
    if _NOT_TEXT.search(text):
        raise UsageError(f"The {name} holds control characters. Give plain text.")
    return text
