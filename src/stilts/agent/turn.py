"""A turn from prompt to `run_finished`, which it reaches exactly once however it ends."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from stilts.agent import record
from stilts.agent.attachments.keeping import attach
from stilts.agent.context.fitting import NoRoomError
from stilts.agent.loop import FreeLoop
from stilts.agent.run import Answer, Run
from stilts.agent.setup import Setup
from stilts.agent.tally import Tally
from stilts.core import events
from stilts.core.commands import Prompt
from stilts.core.errors import ContextOverflowError, StiltsError, StoreError, explained
from stilts.core.events import Failure, MessageRetracted, Notice, RunFinished, WireUsage
from stilts.core.messages import Message
from stilts.core.model import CHARS_PER_TOKEN, Model, Usage
from stilts.core.tool import Effect
from stilts.models.routing.router import Router
from stilts.store.log import Entry, RunEnd


class Turn:
    def __init__(self, prompt: Prompt, setup: Setup, router: Router | None = None) -> None:
        self.run: Run | None = None
        self.executor = setup.executor(prompt.text)
        self._prompt = setup.toolbox.catalog.extensions.skills.called_for(prompt)
        self._setup = setup
        self._router = router
        self._log = setup.log
        self._asked: Entry | None = None
        self._held: Prompt | None = None
        self._unanswered: set[str] = set()
        self._waiting_since = 0.0

    async def take(self, connect: Callable[[], Awaitable[Model]]) -> RunFinished:
        self._tally = Tally()
        self._stop_watching = self._setup.events.subscribe(self._watch)
        self._work = asyncio.create_task(self._answer(connect))
        try:
            answer = await self._work
        except asyncio.CancelledError:
            finished = self._finish(Answer(status="canceled"))
            if (caller := asyncio.current_task()) and caller.cancelling():
                raise
            return finished
        except ContextOverflowError as error:
            if self._asked and not self.executor.turn.changed:
                self._log.branch_before(self._asked)  # Or every later turn would overflow too.
                self._held = self._prompt if isinstance(error, NoRoomError) else None
            answer = Answer.failure(str(error))
        except StoreError as error:  # An answer that could not be stored is still given.
            answer = Answer.failure(str(error), self.run.shown if self.run else "")
        except StiltsError as error:
            answer = Answer.failure(str(error))
        except OSError as error:
            answer = Answer.failure(explained(error))
        except Exception as error:
            answer = Answer.failure(f"Stilts itself failed; please report this: {error!r}")
        return self._finish(answer)

    def cancel(self) -> None:
        self._work.cancel()

    def _watch(self, event: events.Event) -> None:
        """The run's clock stands still while a person is waited for."""
        self._tally(event)
        match event:
            case events.ApprovalRequested(approval_id=key) | events.QuestionAsked(question_id=key):
                if not self._unanswered:
                    self._waiting_since = time.monotonic()
                self._unanswered.add(key)
            case events.ApprovalDecided(approval_id=key) | events.QuestionAnswered(question_id=key):
                if self._unanswered == {key} and self.run:
                    self.run.started += time.monotonic() - max(
                        self._waiting_since, self.run.started
                    )
                self._unanswered.discard(key)

    async def _answer(self, connect: Callable[[], Awaitable[Model]]) -> Answer:
        prompt, setup, log = self._prompt, self._setup, self._log
        await attach(setup, prompt.attachments)
        if setup.options.system not in ("", log.system):
            log.append(Message.system(setup.options.system))
        skill = setup.toolbox.catalog.extensions.skills.instructions(prompt.skill)
        asked = Message.user("\n\n".join(filter(None, (skill, prompt.material, prompt.text))))
        self._asked = log.append(asked)
        if not (self._router and self._router.routes):
            return await self._attempt(await connect(), asked)

        await self._router.route(demand := setup.demand(prompt))
        answer = await self._attempt(await connect(), asked)
        if not (self._failed_a_check(answer) and await self._router.escalate(demand)):
            return answer
        # The larger model starts from the same files and conversation as the first one did.
        if (undone := self.executor.turn.rollback()).kept:
            return replace(answer, error=f"{answer.error} {undone.outcome}".strip())
        if answer.text:
            setup.events.emit(MessageRetracted(content=answer.text))
        self.executor.outcomes.clear()
        if self.run and (heard := self.run.prompt.text.removeprefix(prompt.text).strip()):
            setup.toolbox.inbox.steering.insert(0, heard)
        log.branch_before(self._asked)
        self._asked = log.append(asked)
        return await self._attempt(await connect(), asked)

    async def _attempt(self, model: Model, asked: Message) -> Answer:
        setup, earlier = self._setup, self.run
        self.run = run = setup.start(self._prompt, model, self.executor)
        if earlier:
            run.count_costs_of(earlier)
        _refuse_if_far_too_long(asked.text, run.window.size)
        if setup.toolbox.gate.planning and not self.executor.caller.agent:
            from stilts.agent.planning import draw_up

            return await draw_up(run, setup.options.is_guided(model), partial(self._lead, run))
        return await self._lead(run)

    async def _lead(self, run: Run) -> Answer:
        setup = self._setup
        only_web = setup.options.looks_up and not setup.options.tools
        if only_web or setup.options.is_guided(run.model):
            from stilts.agent.playbooks.route import guide  # The free loop need not wait for it.

            if answer := await guide(run, only_web=only_web):
                return answer
        return await FreeLoop(run, setup.tools).answer()

    def _failed_a_check(self, answer: Answer) -> bool:
        """A command that fails in a turn with no edit would fail for any model."""
        outcomes = self.executor.outcomes
        commands = [o for o in outcomes if o.effect is Effect.EXECUTE and o.result.details]
        edited = any(outcome.effect is Effect.WRITE for outcome in outcomes)
        return answer.status == "failed" and edited and not all(each.ok for each in commands)

    def _finish(self, answer: Answer) -> RunFinished:
        emit, turn, run = self._setup.events.emit, self.executor.turn, self.run
        self._stop_watching()
        window = self._setup.window
        is_counted = run and run.usage.prompt_tokens and answer.status == "done"
        end = RunEnd(
            status=answer.status,
            usage=(run.usage if run else Usage()) + self.executor.delegated,
            changed=tuple(turn.changed),
            checks=tuple(record.checks(self.executor)),
            prefill_seconds=run.prefill_seconds if run else 0,
            decode_seconds=run.decode_seconds if run else 0,
            held=self._held,
            sources=answer.sources,
            error=answer.error,
            notices=(*self._tally.notices, *turn.warnings),
            seconds=self._tally.seconds,
            thinking_seconds=tuple(self._tally.thinking_seconds),
            window=window.size,
            counted=window.used if is_counted else 0,
            snapshot=turn.id if turn.changed else "",
        )
        try:
            self._close_the_exchange(answer)
            self._log.append(end)
        except StiltsError as error:
            answer = replace(answer, status="failed", error=answer.error or str(error))
        for warning in turn.warnings:
            emit(Notice(content=warning))
        if answer.error:
            emit(Failure(error=answer.error))
        finished = RunFinished(
            status=answer.status,
            usage=WireUsage.of(end.usage),
            content=answer.text,
            sources=list(answer.sources),
            changed=turn.changed,
            checks=list(end.checks),
        )
        emit(finished)
        return finished

    def _close_the_exchange(self, answer: Answer) -> None:
        """End on the assistant's turn, so that a dropped request is not taken up again later."""
        messages = self._log.messages
        if messages and (messages[-1].role in ("user", "tool") or messages[-1].calls):
            partial, thought = (self.run.shown, self.run.thought) if self.run else ("", "")
            ending = "[Interrupted.]" if answer.status == "canceled" else "[Not completed.]"
            self._log.append(Message.assistant(f"{partial} {ending}".strip(), thinking=thought))


def _refuse_if_far_too_long(text: str, window: int) -> None:
    # Near the limit only the server can tell; well past it, some servers cut without a word.
    tokens = len(text) // CHARS_PER_TOKEN
    if tokens > window * 1.2:
        raise ContextOverflowError(
            f"The prompt is about {tokens:,} tokens, and the model's window holds {window:,}."
            " Send less, or save it to a file and ask about that."
        )
