"""What a turn asks of a model, as far as code can see it before any model is called."""

import re
from dataclasses import dataclass

_CODE = re.compile(
    r"^(?:```|diff --git |@@ -\d|Traceback \(most recent|FAILED |panic: |error\[E\d)"
    r"|^[ \t]+at .+:\d+(?::\d+)?\)?$",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Demand:
    tokens: int = 1000
    """Of the whole request, all of which a model that is new to the conversation must read."""
    new_tokens: int = 0
    tools: bool = True
    thinking: bool = False
    hard: bool = False


def holds_code(text: str) -> bool:
    """Whether it has a code block, a diff, a stack trace or a failed test in it."""
    return bool(_CODE.search(text))
