"""The one path that every call takes, whoever makes it."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any

from pydantic_core import to_jsonable_python

from stilts.agent.gate import Caller, Gate
from stilts.agent.inbox import Inbox
from stilts.core.errors import StiltsError, ToolError
from stilts.core.events import ToolFinished, ToolStarted, ToolStatus
from stilts.core.messages import ToolCall
from stilts.core.model import Usage
from stilts.core.tool import Effect, ToolResult
from stilts.safety.approvals import Questions
from stilts.safety.process import Completed
from stilts.store.log import Evidence
from stilts.tools.catalog import Catalog, unwrapped
from stilts.tools.context import ToolContext
from stilts.tools.tool import Action, Tool
from stilts.workspace.changes import Stamp, stamp
from stilts.workspace.undo import History


@dataclass(frozen=True)
class Toolbox:
    """A session's tools, and what governs their use."""

    catalog: Catalog
    context: ToolContext
    history: History
    gate: Gate
    questions: Questions
    inbox: Inbox
    changing: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Agents change files one at a time, or one's snapshot would hold another's changes."""

    @property
    def tools(self) -> list[Tool]:
        return self.catalog.tools

    def within(self, patterns: Sequence[str]) -> "Toolbox":
        """With only the tools whose names match."""
        return self.only(lambda tool: any(fnmatchcase(tool.name, each) for each in patterns))

    def only(self, wanted: Callable[[Tool], bool]) -> "Toolbox":
        admits = self.catalog.admits
        narrowed = replace(self.catalog, admits=lambda tool: admits(tool) and wanted(tool))
        return replace(self, catalog=narrowed)

    def understand(self, call: ToolCall) -> tuple[Tool, ToolCall, dict[str, Any]]:
        """The tool that is meant, the call in its proper form, and its typed arguments."""
        call = unwrapped(call)
        tool = self.catalog.find(call.name)
        arguments = tool.arguments.validate(call.arguments)
        proper = ToolCall(id=call.id, name=tool.name, arguments=to_jsonable_python(arguments))
        return tool, proper, arguments


@dataclass(frozen=True)
class Outcome:
    call: ToolCall
    """With its tool's proper name and its arguments coerced, if it got that far."""
    status: ToolStatus
    result: ToolResult
    effect: Effect | None = None
    changed_files: bool = False
    """By an edit or by a command."""
    number: int = 0
    """As evidence, counted through the session."""

    @property
    def ok(self) -> bool:
        return self.status == "done"

    @property
    def evidence(self) -> Evidence:
        return Evidence(
            call=self.call,
            status=self.status,
            text=self.result.whole or self.result.text,
            ran_command=self.effect is Effect.EXECUTE and self.result.details is not None,
            changed_files=self.changed_files,
        )


class Executor:
    """Runs one turn's calls: validate, gate, snapshot, run, cap, record."""

    def __init__(self, toolbox: Toolbox, label: str, record: Callable[[Evidence], int]) -> None:
        """`record` keeps a piece of evidence, and gives its number."""
        self.toolbox = toolbox
        self.context = toolbox.context
        self.turn = toolbox.history.begin(label)
        self.outcomes: list[Outcome] = []
        self.caller = Caller(label)
        self.delegated = Usage()
        """What its child agents have spent."""
        self._record = record

    async def call_for_user(self, call: ToolCall) -> Outcome:
        """Typing a call is its approval."""
        self.caller = replace(self.caller, is_user=True)
        return await self.call(call)

    async def call(self, call: ToolCall) -> Outcome:
        try:
            await self.toolbox.catalog.load(unwrapped(call).name)
            tool, call, arguments = self.toolbox.understand(call)
        except ToolError as error:
            return self.refuse(call, "failed", str(error))
        self.context.emit(ToolStarted(**self._event_fields(call)))
        before = self._changes()
        try:
            status, result = await self._attempt(tool, call, arguments)
        except (StiltsError, OSError) as error:
            status, result = "failed", ToolResult(str(error), ok=False)
        except asyncio.CancelledError:
            result = ToolResult("Interrupted by the user.", ok=False)
            self._finish(Outcome(call, "failed", result, tool.effect, self._changes() != before))
            raise
        changed = self._changes() != before or (tool.effect is Effect.WRITE and status == "done")
        changed &= tool.effect is not Effect.READ  # A child agent's changes have their own record.
        return self._finish(Outcome(call, status, self._capped(result), tool.effect, changed))

    def absorb(self, child: "Executor") -> None:
        """Count what a child agent did as this turn's, for its report and for undo."""
        self.turn.absorb(child.turn)
        self.outcomes += child.outcomes
        for outcome in child.outcomes:
            if outcome.changed_files or outcome.effect is Effect.EXECUTE:
                self._record(outcome.evidence)  # A claim that tests pass is held against these.

    def refuse(self, call: ToolCall, status: ToolStatus, why: str) -> Outcome:
        """Record a call that is not run."""
        return self._finish(Outcome(call, status, ToolResult(why, ok=False)))

    async def _attempt(
        self, tool: Tool, call: ToolCall, arguments: dict[str, Any]
    ) -> tuple[ToolStatus, ToolResult]:
        gate = self.toolbox.gate
        if refusal := gate.bars(tool, self.caller):
            return refusal.status, ToolResult(refusal.reason, ok=False)
        if tool.name != "tool_catalog" and not self.toolbox.catalog.admits(tool):
            return "disabled", ToolResult(f"This agent does not have {tool.name}.", ok=False)
        action = await tool.prepare(self.context, arguments)
        inbox = self.toolbox.inbox
        if refusal := await gate.refuses(tool, call, action, self.context, self.caller, inbox):
            return refusal.status, ToolResult(refusal.reason, ok=False)
        result = await self._run(action, tool.effect)
        return "done" if result.ok else "failed", result

    async def _run(self, action: Action, effect: Effect) -> ToolResult:
        if effect not in (Effect.WRITE, Effect.EXECUTE) and not action.may_write:
            return await action.run()
        async with self.toolbox.changing, self.turn.track(action.paths, action.contents):
            return await action.run()

    def _changes(self) -> dict[str, Stamp]:
        """The size and time of each file that the turn has changed so far."""
        return {name: stamp(self.context.workspace.root / name) for name in self.turn.changed}

    def _capped(self, result: ToolResult) -> ToolResult:
        """Tools bound their own text; this holds for those that cannot, such as a long diff."""
        limit = self.context.max_chars
        if len(result.text) <= limit * 1.1:
            return result
        left_out = f"\n[{len(result.text) - limit:,} more characters were left out.]"
        return replace(
            result, text=result.text[:limit] + left_out, whole=result.whole or result.text
        )

    def _finish(self, outcome: Outcome) -> Outcome:
        call, result = outcome.call, outcome.result
        self.outcomes.append(outcome := replace(outcome, number=self._record(outcome.evidence)))
        self.context.emit(
            ToolFinished(
                **self._event_fields(call),
                tool_status=outcome.status,
                content=result.text,
                error="" if outcome.ok else _reason(result),
                details=result.details.model_dump(mode="json") if result.details else None,
            )
        )
        return outcome

    def _event_fields(self, call: ToolCall) -> dict[str, Any]:
        return {
            "tool_call_id": call.id,
            "tool_name": call.name,
            "args": call.arguments,
            "working_dir": str(self.context.workspace.root),
        }


def _reason(result: ToolResult) -> str:
    """Why a call failed, in a line. A command gives its verdict last, after any warnings."""
    if not isinstance(done := result.details, Completed) or done.ok:
        return result.text.strip().partition("\n")[0]
    ending = "timed out" if done.timed_out else f"exit code {done.exit_code}"
    last = done.output.strip().rpartition("\n")[2].strip()[:200]
    return f"{last} ({ending})" if last else ending
