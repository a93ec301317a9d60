"""Putting tasks to a model, each in a workspace and a session of its own."""

import asyncio
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

from stilts.agent.session import Session
from stilts.agent.settings import Aid
from stilts.app.config import load_config
from stilts.app.connection import choose_model
from stilts.app.evaluation import scoring
from stilts.app.evaluation.results import Attempt, Call, Tokens
from stilts.app.evaluation.stage import staged
from stilts.app.evaluation.tasks import Task, TaskError
from stilts.app.home import home
from stilts.app.wiring import Launch, scratch_session
from stilts.core import events
from stilts.core.commands import Approval, Cancel, Prompt
from stilts.core.errors import UsageError
from stilts.store.sessions import Store

_RESULT_CHARS = 600
_NOBODY_TO_ASK = "It needs approval, and there is nobody to ask (see --approve)."


class Runner:
    def __init__(
        self,
        flags: Mapping[str, object],
        *,
        limit: float,
        without: Sequence[str] = (),
        no_tools: bool = False,
    ) -> None:
        """Flags override settings by name. `limit` is the seconds for all of a task's turns."""
        for aid in without:
            if aid not in get_args(Aid):
                raise UsageError(f"There is no aid {aid!r}. The aids: {', '.join(get_args(Aid))}.")
        self._flags = {**flags, "agent.without": tuple(without) or None}
        # A task must reach neither the user's own servers nor the web.
        self._flags |= {"extensions.enabled": False, "web.search": "off"}
        self._limit = limit
        self._no_tools = no_tools
        self.parallel = 1
        """Attempts that the server can answer at once, known when the model is loaded."""
        with tempfile.TemporaryDirectory() as no_project:
            self._loaded = load_config(Path(no_project), self._flags)

    async def load_model(self, emit: events.Emit) -> str:
        """Download and start the model, so that no task's time pays for it. Returns its name."""
        with Store(home()) as store:
            choice = choose_model(self._loaded, None, store)
        self._flags |= {"model": choice.model, "url": choice.url}
        with tempfile.TemporaryDirectory() as folder:
            async with scratch_session(Launch(Path(folder)), emit, self._flags) as session:
                model = await session.connect()
        self._flags["model"], self.parallel = model.name, model.capabilities.parallel
        return model.name

    async def attempt(self, task: Task, lane: int = 0) -> Attempt:
        async with staged(task, self._loaded.config.commands) as stage:
            seen, began = _Observer(), time.monotonic()
            launch = Launch(stage.root, no_tools=self._no_tools, lane=lane)
            async with scratch_session(launch, seen, self._flags) as session:
                seen.session = session
                runs = await self._converse(session, task.prompts)
            seconds, last, diff = time.monotonic() - began, runs[-1], stage.diff()
            late = last.status == "canceled"
            fault = "out of time" if late else await scoring.fault(stage, last.content)
        claimed = last.status == "done" and (bool(task.check) or scoring.is_confident(last.content))
        checked = bool(last.changed and last.checks) and all(
            check.endswith(": passed") for check in last.checks
        )
        return Attempt(
            id=task.id,
            kind=task.kind,
            fault=fault,
            seconds=round(seconds, 1),
            status=last.status,
            answer=last.content,
            earlier_answers=[run.content for run in runs[:-1]],
            sources=last.sources,
            checks=last.checks,
            false_claim=bool(fault) and claimed,
            falsely_checked=bool(fault) and checked and not late,
            tokens=sum((_tokens(run.usage) for run in runs), Tokens()),
            diff=diff,
            calls=seen.calls,
            notices=seen.notices,
        )

    async def check(self, task: Task) -> Attempt:
        """Try the task's own solution, with no model."""
        try:
            async with staged(task, self._loaded.config.commands) as stage:
                flaw = await scoring.flaw(stage)
        except TaskError as error:
            flaw = str(error).removeprefix(f"Task {task.id}: ")
        return Attempt(task.id, task.kind, flaw)

    async def _converse(self, session: Session, prompts: list[str]) -> list[events.RunFinished]:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + self._limit
        runs = []
        for text in prompts:
            timer = loop.call_at(deadline, session.send, Cancel())
            try:
                runs.append(await session.run(Prompt(text=text)))
            finally:
                timer.cancel()
            if runs[-1].status == "canceled":
                break
        return runs


@dataclass
class _Observer:
    """Keeps what helps to explain a failure, and refuses whatever needs approval."""

    session: Session | None = None
    calls: list[Call] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.ToolFinished():
                result = event.content[:_RESULT_CHARS]
                self.calls.append(Call(event.tool_name, event.args, event.tool_status, result))
            case events.Notice(content=text):
                self.notices.append(text)
            case events.Failure(error=text):
                self.notices.append(f"Error: {text}")
            case events.ApprovalRequested(approval_id=asked) if self.session:
                self.session.send(Approval(approval_id=asked, allow=False, reason=_NOBODY_TO_ASK))


def _tokens(usage: events.WireUsage) -> Tokens:
    return Tokens(usage.prompt_tokens, usage.cached_tokens, usage.output_tokens)
