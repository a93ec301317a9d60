"""A turn from prompt to `run_finished`, which it reaches exactly once however it ends."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace

from stilts.agent import record
from stilts.agent.events import EventBus
from stilts.agent.executor import Executor, Toolbox
from stilts.agent.loop import FreeLoop
from stilts.agent.playbooks.route import guide
from stilts.agent.run import Answer, Run
from stilts.agent.settings import AgentSettings, Guidance
from stilts.agent.system import SYSTEM, SYSTEM_WITHOUT_TOOLS
from stilts.core.commands import Prompt
from stilts.core.errors import ContextOverflowError, StiltsError
from stilts.core.events import Failure, Notice, RunFinished, WireUsage
from stilts.core.messages import Message
from stilts.core.model import CHARS_PER_TOKEN, Model, Think, Usage
from stilts.store.log import Entry, Log, RunEnd

_RESULT_SHARE_OF_WINDOW = 0.15
_MOST_RESULT_CHARS = 40_000


@dataclass(frozen=True)
class Options:
    system: str = ""
    think: Think = "auto"
    guidance: Guidance = "auto"
    tools: bool = True
    settings: AgentSettings = field(default_factory=AgentSettings)
    can_steer: Callable[[Model], bool] = lambda model: model.capabilities.native_calls
    """What `auto` guidance goes by."""

    def system_prompt(self, log: Log) -> str:
        """The user's own, now or earlier in this session, or else the built-in one."""
        earlier = [message.text for message in log.messages if message.role == "system"]
        built_in = SYSTEM if self.tools else SYSTEM_WITHOUT_TOOLS
        return self.system or (earlier[-1] if earlier else built_in)


class Turn:
    def __init__(
        self, prompt: Prompt, log: Log, events: EventBus, toolbox: Toolbox, options: Options
    ) -> None:
        self._prompt = prompt
        self._log = log
        self._events = events
        self._options = options
        self._executor = Executor(toolbox, prompt.text, log.append)
        self._asked: Entry | None = None
        self._run: Run | None = None

    async def take(self, connect: Callable[[], Awaitable[Model]]) -> RunFinished:
        self._work = asyncio.create_task(self._answer(connect))
        try:
            answer = await self._work
        except asyncio.CancelledError:
            finished = self._finish(Answer(status="canceled"))
            if (caller := asyncio.current_task()) and caller.cancelling():
                raise
            return finished
        except ContextOverflowError as error:
            if self._asked and not self._executor.turn.changed:
                self._log.branch_before(self._asked)  # Or every later turn would overflow too.
            answer = Answer.failure(str(error))
        except StiltsError as error:
            answer = Answer.failure(str(error))
        except Exception as error:
            answer = Answer.failure(f"Stilts itself failed; please report this: {error!r}")
        return self._finish(answer)

    def cancel(self) -> None:
        self._work.cancel()

    async def _answer(self, connect: Callable[[], Awaitable[Model]]) -> Answer:
        prompt, options, log = self._prompt, self._options, self._log
        if options.system and Message.system(options.system) != _last_system(log):
            log.append(Message.system(options.system))
        asked = Message.user("\n\n".join(filter(None, (prompt.material, prompt.text))))
        self._asked = log.append(asked)

        model = await connect()
        self._events.common["model"] = model.name
        window = model.capabilities.context_window
        _refuse_if_far_too_long(asked.text, window)
        most = min(int(window * CHARS_PER_TOKEN * _RESULT_SHARE_OF_WINDOW), _MOST_RESULT_CHARS)
        executor = self._executor
        executor.context = replace(executor.context, max_chars=most)

        system, emit = options.system_prompt(log), self._events.emit
        self._run = run = Run(
            prompt, model, log, executor, emit, options.settings, system, options.think
        )
        guided = options.guidance == "guided" or (
            options.guidance == "auto" and not options.can_steer(model)
        )
        if options.tools and guided and (answer := await guide(run)):
            return answer
        tools = [tool.spec for tool in executor.toolbox.tools] if options.tools else []
        return await FreeLoop(run, tools).answer()

    def _finish(self, answer: Answer) -> RunFinished:
        emit, turn = self._events.emit, self._executor.turn
        usage = self._run.usage if self._run else Usage()
        try:
            self._close_the_exchange(answer)
            self._log.append(RunEnd(status=answer.status, usage=usage, changed=tuple(turn.changed)))
        except StiltsError as error:
            answer = replace(answer, status="failed", error=answer.error or str(error))
        for warning in turn.warnings:
            emit(Notice(content=warning))
        if answer.error:
            emit(Failure(error=answer.error))
        finished = RunFinished(
            status=answer.status,
            usage=WireUsage.of(usage),
            content=answer.text,
            sources=list(answer.sources),
            changed=turn.changed,
            checks=record.checks(self._executor),
        )
        emit(finished)
        return finished

    def _close_the_exchange(self, answer: Answer) -> None:
        """End on the assistant's turn, so that a dropped request is not taken up again later."""
        messages = self._log.messages
        if messages and (messages[-1].role in ("user", "tool") or messages[-1].calls):
            partial = self._run.shown if self._run else ""
            ending = "[Interrupted.]" if answer.status == "canceled" else "[Not completed.]"
            self._log.append(Message.assistant(f"{partial} {ending}".strip()))


def _last_system(log: Log) -> Message | None:
    return next((m for m in reversed(log.messages) if m.role == "system"), None)


def _refuse_if_far_too_long(text: str, window: int) -> None:
    # Near the limit only the server can tell; well past it, some servers cut without a word.
    tokens = len(text) // CHARS_PER_TOKEN
    if tokens > window * 1.2:
        raise ContextOverflowError(
            f"The prompt is about {tokens:,} tokens, and the model's window holds {window:,}."
            " Send less, or save it to a file and ask about that."
        )
