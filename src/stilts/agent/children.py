"""Child agents: a task, a clean context and a budget go in, and a short result comes out."""

import asyncio
import secrets
from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import BeforeValidator, Field

from stilts.agent.context.window import Window
from stilts.agent.context.working_set import clip
from stilts.agent.events import EventBus
from stilts.agent.executor import Executor, Toolbox
from stilts.agent.gate import Caller
from stilts.agent.inbox import Inbox
from stilts.agent.session import Session
from stilts.agent.settings import AgentProfile, profile_named
from stilts.agent.setup import Setup
from stilts.agent.turn import Turn
from stilts.core import events
from stilts.core.commands import Prompt
from stilts.core.errors import ToolError
from stilts.core.model import Capabilities, Delta, Model, Reply, Request, Slot, Usage
from stilts.core.tool import Effect, ToolResult
from stilts.tools.context import ToolContext
from stilts.tools.tool import Tool

_MOST_TASKS = 8
_RESULT_CHARS = 1_500
_PARENTS_ONLY = ("delegate", "plan", "ask_user")
_PASSED_ON = (events.ToolEvent, events.ApprovalReviewed, events.Notice, events.Progress)

Tasks = Annotated[
    list[str],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
    Field(description="each says all that its agent needs"),
]


class Children:
    def __init__(self, profiles: Mapping[str, AgentProfile]) -> None:
        self.parent: Session | None = None
        self._profiles = profiles

    @property
    def tool(self) -> Tool:
        named = "; ".join(f"{name}: {each.description}" for name, each in self._profiles.items())

        async def delegate(
            context: ToolContext,
            tasks: Tasks,
            agent: str = "",
        ) -> ToolResult:
            """Give each task to a fresh agent. Several run at once, and can only read."""
            return await self._delegate([task for task in tasks if task.strip()], agent)

        delegate.__doc__ = f"{delegate.__doc__} Agents: {named}" if named else delegate.__doc__
        return Tool(delegate, Effect.READ)  # Each of the child's calls passes the gate by itself.

    async def _delegate(self, tasks: list[str], agent: str) -> ToolResult:
        if not (parent := self.parent) or not (executor := parent.setup.acting):
            raise ToolError("A child agent needs a session. Use `stilts ask` or `stilts chat`.")
        if not 0 < len(tasks) <= _MOST_TASKS:
            raise ToolError(f"Give from 1 to {_MOST_TASKS} tasks.")
        profile = profile_named(agent, self._profiles) if agent else AgentProfile()
        model = await (parent.router.other(profile.model) if profile.model else parent.model())
        toolbox = executor.toolbox.within(profile.tools)
        toolbox = toolbox.only(lambda tool: tool.name not in _PARENTS_ONLY)
        if len(tasks) > 1:  # One's snapshot would hold, and its rollback undo, another's changes.
            toolbox = toolbox.only(lambda tool: tool.effect in (Effect.READ, Effect.NETWORK))
        lanes = asyncio.Queue[int]()
        for lane in range(model.capabilities.parallel):
            lanes.put_nowait(lane)

        async def run(task: str) -> ToolResult:
            lane = await lanes.get()
            try:
                child = _Child(parent.setup, toolbox, profile, agent)
                return await child.run(task, _Aside(model, lane), executor)
            finally:
                lanes.put_nowait(lane)

        async with asyncio.TaskGroup() as group:
            running = [group.create_task(run(task)) for task in tasks]
        results = [each.result() for each in running]
        if len(results) == 1:
            return results[0]
        text = "\n\n".join(f"Task {n}: {result.text}" for n, result in enumerate(results, 1))
        return ToolResult(text, ok=any(result.ok for result in results))


class _Child:
    def __init__(self, parent: Setup, toolbox: Toolbox, profile: AgentProfile, kind: str) -> None:
        self._name, self._kind = f"{kind or 'child'}-{secrets.token_hex(2)}", kind
        self._parent = parent
        self._errors: list[str] = []
        bus, inbox, limits = EventBus(), Inbox(), parent.options.settings
        bus.subscribe(self._watch)
        steps = profile.max_steps or limits.child_steps
        budget = {"max_steps": steps, "max_seconds": limits.child_seconds}
        options = replace(
            parent.options, system=profile.prompt, settings=limits.model_copy(update=budget)
        )
        toolbox = replace(toolbox, context=replace(toolbox.context, emit=bus.emit), inbox=inbox)
        log = parent.log.of_agent(self._name)
        self._setup = Setup(log, bus, toolbox, options, Window(parent.window.size))

    async def run(self, task: str, model: Model, parent: Executor) -> ToolResult:
        async def connect() -> Model:
            self._setup.use(model)
            return model

        turn = Turn(Prompt(text=task), self._setup)
        # A model wrote the task, so the reviewer goes by what the user asked of the parent.
        turn.executor.caller = Caller(parent.caller.request, agent=self._name)
        self._pass_on(events.AgentStarted(content=task, profile=self._kind))
        try:
            finished = await turn.take(connect)
        finally:
            parent.absorb(turn.executor)
            parent.delegated += turn.run.usage if turn.run else Usage()
        return ToolResult(self._report(finished), ok=finished.status == "done")

    def _report(self, finished: events.RunFinished) -> str:
        record = {
            "Failed": self._errors,
            "Sources": finished.sources,
            "Changed": finished.changed,
            "Checks": finished.checks,
        }
        facts = [f"{label}: {', '.join(items)}" for label, items in record.items() if items]
        return "\n".join([clip(finished.content, _RESULT_CHARS), *facts]).strip()

    def _watch(self, event: events.Event) -> None:
        if isinstance(event, events.Failure):
            self._errors.append(event.error)
        elif isinstance(event, events.RunFinished):
            self._pass_on(events.AgentFinished(status=event.status, content=self._report(event)))
        elif isinstance(event, _PASSED_ON):
            self._pass_on(event)

    def _pass_on(self, event: events.Event) -> None:
        self._parent.events.emit(event.model_copy(update={"agent": self._name}))


@dataclass(frozen=True)
class _Aside:
    """A model on one of its side slots, where it leaves the parent's cache alone."""

    model: Model
    lane: int

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def capabilities(self) -> Capabilities:
        return self.model.capabilities

    def stream(self, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        return self.model.stream(replace(request, slot=Slot.SIDE, lane=self.lane))

    async def count(self, request: Request) -> int | None:
        return await self.model.count(request)

    async def aclose(self) -> None:
        """The model is its owner's to close."""
