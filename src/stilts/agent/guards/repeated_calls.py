"""Noticing a call that is made again although nothing has changed."""

import json
import re
from collections import Counter

from stilts.agent.executor import Executor, Outcome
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
        return _identity(call) == self._latest_write

    def is_repeat(self, call: ToolCall, outcome: Outcome) -> bool:
        if outcome.effect in (Effect.WRITE, Effect.EXECUTE):
            before, self._state = self._state, self._executor.turn.diff()
            if outcome.ok and outcome.effect is Effect.WRITE:
                self._latest_write = _identity(call)
            elif before != self._state:
                self._latest_write = ""
        key = hash((_identity(call), _TIMING.sub("", outcome.result.text), self._state))
        self._seen[key] += 1
        return self._seen[key] > 1


def _identity(call: ToolCall) -> str:
    return json.dumps([call.name, call.arguments], sort_keys=True)
