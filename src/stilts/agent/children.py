"""Child agents: a task, a clean context and a budget go in, and a short result comes out."""

import asyncio
import re
import secrets
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import ExitStack, aclosing
from dataclasses import dataclass, replace

from stilts.agent.context.window import Window
from stilts.agent.context.working_set import clip
from stilts.agent.delegating import NEEDS_SESSION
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
from stilts.core.errors import ToolError, UsageError
from stilts.core.model import Capabilities, Delta, Model, Reply, Request, Slot, Usage
from stilts.core.tool import Effect, ToolResult
from stilts.tools.tool import Tool

_MOST_TASKS = 8
_MOST_CREATED = 64
_NAME = re.compile(r"\w[\w.-]{0,63}")
_TAKEN = ("main", "new")
_RESULT_CHARS = 1_500
_PARENTS_ONLY = ("delegate", "plan", "ask_user")
_PASSED_ON = (events.ToolEvent, events.ApprovalReviewed, events.Notice, events.Progress)


class Children:
    def __init__(self, profiles: Mapping[str, AgentProfile]) -> None:
        self.parent: Session | None = None
        self.living: list[Child] = []
        self.on_birth: Callable[[Child], None] = lambda child: None
        self._profiles = profiles

    @property
    def created(self) -> list["Child"]:
        """Those that the user made, which live until they are closed."""
        return [child for child in self.living if not child.delegator]

    def create(self, name: str = "", kind: str = "") -> "Child":
        """`kind` is a profile. A name that this session has used before goes on from its log."""
        if len(self.created) >= _MOST_CREATED:
            raise UsageError(f"A session holds up to {_MOST_CREATED} child agents. Close one.")
        child = self._bear(name, kind)
        child.lane = len(self.created) - 1
        return child

    def check_name(self, child: "Child", name: str) -> None:
        if not child.is_idle:
            raise UsageError(f"{child.name} is at work. Rename it when it is idle.")
        self._unused(name)

    def rename(self, child: "Child", name: str) -> None:
        self.check_name(child, name)
        child.events.common["agent"] = name

    async def aclose(self) -> None:
        await asyncio.gather(*(child.aclose() for child in self.created))

    def _bear(self, name: str, kind: str, *, reads_only: bool = False) -> "Child":
        assert self.parent
        profile = self._profile(kind)
        name = self._unused(name) if name else f"{kind or 'child'}-{secrets.token_hex(2)}"
        toolbox = self.parent.setup.toolbox.within(profile.tools)
        toolbox = toolbox.only(lambda tool: tool.name not in _PARENTS_ONLY)
        if reads_only:
            toolbox = toolbox.only(_only_reads)
        self.living.append(child := Child(self.parent, name, kind, profile, toolbox))
        child.at_close.callback(self.living.remove, child)
        self.on_birth(child)
        return child

    def _profile(self, kind: str) -> AgentProfile:
        return profile_named(kind, self._profiles) if kind else AgentProfile()

    def _unused(self, name: str) -> str:
        if not _NAME.fullmatch(name):
            raise UsageError("An agent's name is up to 64 letters, digits, dots and dashes.")
        if name in (*_TAKEN, *(child.name for child in self.living)):
            raise UsageError(f"The name {name} is taken. Choose another.")
        return name

    async def delegate(self, tasks: list[str], agent: str) -> ToolResult:
        if not (parent := self.parent) or not (executor := parent.setup.acting):
            raise ToolError(NEEDS_SESSION)
        if not 0 < len(tasks) <= _MOST_TASKS:
            raise ToolError(f"Give from 1 to {_MOST_TASKS} tasks.")
        model = await _model_for(parent, self._profile(agent).model)
        lanes = asyncio.Queue[int]()
        for lane in range(model.capabilities.parallel):
            lanes.put_nowait(lane)

        async def run(task: str) -> ToolResult:
            lane = await lanes.get()
            try:
                # A model's tasks may overlap, and then one child would spoil another's changes.
                async with aclosing(self._bear("", agent, reads_only=len(tasks) > 1)) as child:
                    child.lane = lane
                    return await child.report_on(task, executor)
            finally:
                lanes.put_nowait(lane)

        async with asyncio.TaskGroup() as group:
            running = [group.create_task(run(task)) for task in tasks]
        results = [each.result() for each in running]
        if len(results) == 1:
            return results[0]
        text = "\n\n".join(f"Task {n}: {result.text}" for n, result in enumerate(results, 1))
        return ToolResult(text, ok=any(result.ok for result in results))


class Child(Session):
    """A conversation of its own, within its parent's session and behind its parent's gate."""

    def __init__(
        self, parent: Session, name: str, kind: str, profile: AgentProfile, toolbox: Toolbox
    ) -> None:
        bus, limits = EventBus(), parent.setup.options.settings
        bus.common = {"chat_id": parent.info.id, "agent": name}
        bus.subscribe(self._watch)
        steps = profile.max_steps or limits.child_steps
        budget = {"max_steps": steps, "max_seconds": limits.child_seconds}
        options = replace(
            parent.setup.options, system=profile.prompt, settings=limits.model_copy(update=budget)
        )
        toolbox = replace(toolbox, context=replace(toolbox.context, emit=bus.emit), inbox=Inbox())
        window = Window(parent.setup.window.size)
        setup = Setup(parent.log.of_agent(name), bus, toolbox, options, window)
        shared = (parent.slash, parent.router, parent.consents, parent.children)
        super().__init__(parent.info, setup, self._connect, *shared)
        self.model_name = profile.model
        """Empty for its parent's."""
        self.lane = 0
        self.delegator: Executor | None = None
        """The turn that waits for it, unless the user made it."""
        self.at_close = ExitStack()
        self.at_close.callback(parent.events.subscribe(self._watch_parent))
        self._parent, self._kind = parent, kind
        self._errors: list[str] = []
        self._latest: Turn | None = None

    @property
    def name(self) -> str:
        return self.events.common["agent"]

    async def report_on(self, task: str, delegator: Executor) -> ToolResult:
        self.delegator = delegator
        try:
            finished = await self.run(Prompt(text=task))
        finally:
            if turn := self._latest:
                delegator.absorb(turn.executor)
                delegator.delegated += turn.run.usage if turn.run else Usage()
        return ToolResult(self._report(finished), ok=finished.status == "done")

    async def aclose(self) -> None:
        with self.at_close:
            await super().aclose()

    def _turn(self, prompt: Prompt) -> Turn:
        self._latest, self._errors = Turn(prompt, self.setup), []
        # If a model wrote the task, the reviewer goes by what the user asked of the parent.
        request = self.delegator.caller.request if self.delegator else prompt.text
        self._latest.executor.caller = Caller(request, agent=self.name)
        return self._latest

    async def _connect(self) -> Model:
        return _Aside(await _model_for(self._parent, self.model_name), self.lane)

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
        elif isinstance(event, events.RunStarted):
            self._pass_on(events.AgentStarted(content=event.content, profile=self._kind))
        elif isinstance(event, events.RunFinished):
            self._pass_on(events.AgentFinished(status=event.status, content=self._report(event)))
        elif isinstance(event, _PASSED_ON):
            self._pass_on(event)

    def _watch_parent(self, event: events.Event) -> None:
        """The gate is the parent's, so it is there that this agent's approvals are asked for."""
        is_approval = isinstance(event, events.ApprovalRequested | events.ApprovalDecided)
        if is_approval and event.agent == self.name:
            self.events.emit(event)

    def _pass_on(self, event: events.Event) -> None:
        self._parent.events.emit(event.model_copy(update={"agent": self.name, "run_id": ""}))


def _only_reads(tool: Tool) -> bool:
    """Of the tools that use the network, only the built-in ones are known to change nothing."""
    return tool.effect is Effect.READ or (tool.effect is Effect.NETWORK and not tool.origin)


async def _model_for(parent: Session, name: str) -> Model:
    return await (parent.router.other(name) if name else parent.model())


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
