"""Noticing a call that is made again although nothing has changed."""

import json
import re
from collections import Counter
from contextlib import suppress

from stilts.agent.executor import Executor, Outcome
from stilts.core.errors import ToolError
from stilts.core.messages import ToolCall
from stilts.core.tool import Effect

WARNING = "You made this call before, with the same result. Use that, or do something else."
ALREADY_DONE = "You have just made this very change, so it was not made again."

_STOP_AT = 3
_TIMING = re.compile(r"\d+\.\d+ ?m?s|\d+ ?ms")


class RepeatedCalls:
    """Counts calls by arguments, result and the state of the workspace.

    So a build that is run again after an edit is no repeat, and an edit that is made, undone
    and made again is one.
    """

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._seen: Counter[int] = Counter()
        self._state = ""
        self._latest_write = ""

    @property
    def stuck(self) -> bool:
        return max(self._seen.values(), default=0) >= _STOP_AT

    def already_done(self, call: ToolCall) -> bool:
        """Whether this is the last successful write again. An append would be made twice."""
        return self._identity(call) == self._latest_write

    def is_repeat(self, call: ToolCall, outcome: Outcome) -> bool:
        identity = self._identity(call)
        if outcome.changed_files:
            self._state = self._executor.turn.diff()
            self._latest_write = identity if outcome.effect is Effect.WRITE else ""
        key = hash((identity, _TIMING.sub("", outcome.result.text), self._state))
        self._seen[key] += 1
        return self._seen[key] > 1

    def _identity(self, call: ToolCall) -> str:
        """The same under an alias, through `use_tool`, or with a number written as a string."""
        with suppress(ToolError):
            _, call, _ = self._executor.toolbox.understand(call)
        return json.dumps([call.name, call.arguments], sort_keys=True)
