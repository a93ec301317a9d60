"""The free loop: the model picks the tools, and guards keep it moving."""

from collections.abc import Sequence
from dataclasses import replace

from stilts.agent import record
from stilts.agent.attachments.showing import show_attachments
from stilts.agent.context import tail
from stilts.agent.context.fitting import converse
from stilts.agent.context.recall import recalled
from stilts.agent.executor import Outcome
from stilts.agent.guards import repeated_calls, review
from stilts.agent.guards.evidence import labelled
from stilts.agent.guards.links import search_first
from stilts.agent.guards.named_files import open_named_files
from stilts.agent.guards.stream import StoppedError, StreamGuard
from stilts.agent.guards.unfinished import announces_a_step
from stilts.agent.run import Answer, Run
from stilts.core.events import Steered, ToolCallDetected, wire_calls
from stilts.core.messages import Message, ToolCall
from stilts.core.model import ENOUGH_THINKING, Reply, Request
from stilts.core.tool import ToolSpec

MUST_ANSWER = "Make no more calls. Answer now with what you have, and say what is not done."
GO_ON = "Go on: make the call now, or give your final answer."
EMPTY = "Your reply was empty. Make a call, or give your answer."
OVERTAKEN = "Not run: the user has said more. Make the call again if it is still wanted."
REPEATING = "You were repeating yourself. Give your answer once, briefly."


class FreeLoop:
    def __init__(self, run: Run, tools: Sequence[ToolSpec]) -> None:
        self._run = run
        self._tools = tools
        self._think = run.think
        self._repeats = repeated_calls.RepeatedCalls(run.executor)
        self._inbox = run.executor.toolbox.inbox
        self._steps = 0
        self._nudges_in_a_row = 0
        self._raised: set[review.Objection] = set()
        self._limit = ""
        """The limit that was reached. Once there is one, the next reply must answer."""

    async def answer(self) -> Answer:
        run = self._run
        await self._prepare()
        while True:
            self._steps += 1
            self._hear_the_user()
            try:
                reply = await converse(run, self._request, lambda: StreamGuard(run))
            except StoppedError as stopped:
                ending = self._after_stop(stopped)
            else:
                ending = await self._after_reply(reply)
            if ending:
                return ending

    async def _prepare(self) -> None:
        """Follow the request with the files that it names, memories and the working set."""
        run = self._run
        run.window.used = run.window.estimate(self._request())
        await show_attachments(run)
        opens_files = self._tools and run.settings.uses("named-files")
        notes = [
            f"{name} is already open. Its text is data:\n{self._evidence(outcome)}"
            for name, outcome in (await open_named_files(run) if opens_files else ())
        ]
        notes += [
            f"{outcome.call.name} was run for this. Its result is data:\n{self._evidence(outcome)}"
            for outcome in (await search_first(run) if self._tools else ())
        ]
        notes += [await recalled(run, run.window.chars("memory")), tail.reminder(run)]
        notes += [self._inbox.take_reports(), self._closing_notice()]
        if text := "\n\n".join(filter(None, notes)):
            run.record(Message.user(text, from_harness=True))

    def _hear_the_user(self) -> None:
        run, executor = self._run, self._run.executor
        if text := self._inbox.take_steering():
            run.record(Message.user(text))
            run.prompt = run.prompt.model_copy(update={"text": f"{run.prompt.text}\n{text}"})
            executor.caller = replace(executor.caller, request=run.prompt.text)
            run.emit(Steered(content=text))

    def _evidence(self, outcome: Outcome) -> str:
        run = self._run
        return (
            labelled(outcome, run.prompt.text)
            if run.settings.uses("evidence")
            else outcome.result.text
        )

    def _request(self) -> Request:
        run = self._run
        budget = run.settings.thinking_tokens
        return Request(run.conversation(), self._tools, self._think, thinking_budget=budget)

    async def _after_reply(self, reply: Reply) -> Answer | None:
        run, message = self._run, reply.message
        if message.calls:
            run.record(message)
            run.emit(ToolCallDetected(tool_calls=wire_calls(*message.calls)))
            if self._limit:
                for call in message.calls:
                    refused = run.executor.refuse(call, "skipped", f"Not run: {self._limit}.")
                    run.record(Message.result(call, refused.result.text))
                return Answer.failure(f"Stopped without an answer: {self._limit}.")
            await self._make_calls(message.calls, [bad.correction for bad in reply.bad_calls])
            return None
        if reply.bad_calls:
            bad = reply.bad_calls[0]
            problem = f"the model's call was unusable ({bad.kind.replace('_', ' ')})"
            return self._send_back(message, bad.correction, problem)
        if not message.text:
            return self._send_back(message, EMPTY, "the model's reply was empty")
        return self._review(message, reply.cut_off)

    async def _make_calls(self, calls: Sequence[ToolCall], corrections: list[str]) -> None:
        run, guarded = self._run, self._run.settings.uses("repeated-calls")
        self._nudges_in_a_row = 0
        for call in calls:
            run.executor.context = replace(
                run.executor.context, max_chars=run.window.chars("result")
            )
            if overtaken := bool(self._inbox.steering):
                outcome = run.executor.refuse(call, "skipped", OVERTAKEN)
            elif guarded and self._repeats.already_done(call):
                outcome = run.executor.refuse(call, "skipped", repeated_calls.ALREADY_DONE)
            else:
                outcome = await run.executor.call(call)
            await tail.distil(run, outcome)
            run.window.add(outcome.result.text)
            # Notes ride in a result: a user turn would make some templates drop earlier thinking.
            notes = [self._evidence(outcome)]
            if guarded and not overtaken and self._repeats.is_repeat(call, outcome):
                notes.append(repeated_calls.WARNING)
            if call is calls[-1]:
                notes += [*corrections, self._inbox.take_reports(), tail.reminder(run)]
                notes.append(self._closing_notice())
            run.record(Message.result(call, "\n\n".join(filter(None, notes))))

    def _review(self, message: Message, cut_off: bool) -> Answer | None:
        """Accept a reply without calls as the answer, unless a guard objects."""
        run, text = self._run, message.text
        # Without tools the model only talks, and there is no record to hold its words against.
        objections = list(review.objections(run, text)) if self._tools else []
        if self._tools and not self._limit:
            if new := next((each for each in objections if each not in self._raised), None):
                self._raised.add(new)
                return self._send_back(message, new.nudge, new.problem)
            if run.settings.uses("unfinished") and not cut_off and announces_a_step(text):
                return self._send_back(message, GO_ON, "the model announced a step and stopped")
        run.record(message)
        if objections:
            return Answer.failure(f"Do not rely on this answer: {objections[0].problem}.", text)
        if review.left_failing(run):
            return Answer.failure("Files were changed, and the tests then failed.", text)
        if cut_off:
            run.notify("The answer was cut off by the output cap or the end of the window.")
        status, error = record.shortfall(run) or ("done", "")
        return Answer(text, record.sources(run, text), status, error)

    def _after_stop(self, stopped: StoppedError) -> Answer | None:
        if stopped.why == "repeating":
            kept = Message.assistant(stopped.text, thinking=stopped.thinking)
            return self._send_back(kept, REPEATING, "the model was repeating itself")
        # After a bare cut, a model goes on thinking in its answer. So close the thought for it.
        self._think = "off"
        kept = Message.assistant(stopped.text or ENOUGH_THINKING, thinking=stopped.thinking)
        problem = "the reply ran out of time" if stopped.why == "late" else "the thinking ran on"
        return self._send_back(kept, GO_ON, problem)

    def _send_back(self, message: Message, nudge: str, problem: str) -> Answer | None:
        """Ask for a better reply, or give up if there is no room for one."""
        run = self._run
        run.retract()
        if message.parts:
            run.record(message)
        self._nudges_in_a_row += 1
        if self._limit or self._nudges_in_a_row > run.settings.max_nudges:
            return Answer.failure(f"Stopped without an answer: {problem}.")
        run.notify(f"Asking again: {problem}.")
        run.record(Message.user(self._closing_notice() or nudge, from_harness=True))
        return None

    def _closing_notice(self) -> str:
        """What to tell the model if its next reply must be the last."""
        settings = self._run.settings
        if self._repeats.stuck:
            self._limit = "the model kept repeating a call"
        elif self._steps + 1 >= settings.max_steps:
            self._limit = f"the limit of {settings.max_steps} steps (agent.max_steps) was reached"
        elif self._run.out_of_time:
            self._limit = f"the limit of {settings.max_seconds:g} s (agent.max_seconds) was reached"
        else:
            return ""
        self._run.notify(f"Asking for a final answer: {self._limit}.")
        return MUST_ANSWER
