"""Trying candidate mends against the check, one at a time."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from stilts.agent.playbooks.faults.honesty import cheats
from stilts.agent.playbooks.steps import trees
from stilts.agent.playbooks.steps.checks import Check, allowed, module_name
from stilts.agent.playbooks.steps.source import Edit, apply
from stilts.agent.run import Run
from stilts.core.events import Progress

_MOST_CHARS = 40_000
"""Of a result that only code will read."""
_DOCTESTS = """\
import doctest, importlib
module = importlib.import_module({module!r})
runner = doctest.DocTestRunner()
for test in doctest.DocTestFinder().find(module):
    runner.run(test, out=lambda text: None)
print("doctests failed:", runner.failures)
"""


@dataclass
class Trials:
    run: Run
    check: Check
    test_text: str
    """Whatever holds the check's inputs and expected results."""
    timeout: float
    deadline: float
    count: int = 0
    doctests_left: int = 0
    """How many of its module's examples still fail with the last edit that passed."""
    _seen: set[tuple[str, int]] = field(default_factory=set)
    _doctests_failing: dict[str, int] = field(default_factory=dict)

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() > self.deadline or self.run.out_of_time

    async def passes(self, edit: Edit) -> bool:
        """Whether the check passes with this edit. The workspace is left as it was."""
        with quietly(self.run):
            return self._is_worth_trying(edit) and await self._passes(edit)

    def _is_worth_trying(self, edit: Edit) -> bool:
        key = (edit.after.path, hash(edit.after.text))
        is_new = key not in self._seen and edit.after.text != edit.before.text
        self._seen.add(key)
        return is_new and not cheats(edit, self.test_text) and not trees.flaw(edit)

    async def _passes(self, edit: Edit) -> bool:
        run, path = self.run, edit.before.path
        if path not in self._doctests_failing:
            self._doctests_failing[path] = await self._failing_doctests(edit)
        self.count += 1
        run.emit(Progress(content="Trying candidate repairs", done=self.count))
        try:
            if not allowed(await apply(run, edit)).ok:
                return False
            if not (await self.check.run(run, self.timeout)).passed:
                return False
            self.doctests_left = await self._failing_doctests(edit)
            return self.doctests_left <= self._doctests_failing[path]
        finally:
            run.executor.turn.rollback()

    async def _failing_doctests(self, edit: Edit) -> int:
        """A module's own examples catch a mend that suits the one test and nothing else."""
        if edit.before.language != "python" or ">>> " not in edit.before.text:
            return 0
        code = _DOCTESTS.format(module=module_name(edit.before.path))
        result = await Check("", code).run(self.run, self.timeout)
        failed = re.search(r"^doctests failed: (\d+)$", result.output, re.MULTILINE)
        return int(failed[1]) if failed else 0


@contextmanager
def quietly(run: Run) -> Iterator[None]:
    """Calls are still approved and logged, but front ends are not shown each one."""
    executor, context = run.executor, run.executor.context
    executor.context = replace(context, emit=lambda _event: None, max_chars=_MOST_CHARS)
    try:
        yield
    finally:
        executor.context = context
