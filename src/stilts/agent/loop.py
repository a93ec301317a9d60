"""The free loop: the model picks the tools, and guards keep it moving."""

from collections.abc import Sequence

from stilts.agent import record
from stilts.agent.allowance import Allowance
from stilts.agent.context.fitting import converse
from stilts.agent.guards import review
from stilts.agent.guards.stream import StoppedError, StreamGuard
from stilts.agent.guards.unfinished import announces_a_step
from stilts.agent.run import Answer, Run
from stilts.agent.supply import Supply
from stilts.core.events import ToolCallDetected, wire_calls
from stilts.core.messages import Message
from stilts.core.model import ENOUGH_THINKING, Reply, Request
from stilts.core.tool import ToolSpec

GO_ON = "Go on: make the call now, or give your final answer."
EMPTY = "Your reply was empty. Make a call, or give your answer."
REPEATING = "You were repeating yourself. Give your answer once, briefly."


class FreeLoop:
    def __init__(self, run: Run, tools: Sequence[ToolSpec]) -> None:
        self._run = run
        self._tools = tools
        self._think = run.think
        self._allowance = Allowance(run)
        self._supply = Supply(run, self._allowance)
        self._raised: set[review.Objection] = set()

    async def answer(self) -> Answer:
        run, ending = self._run, None
        run.window.used = run.window.estimate(self._request())
        await self._supply.opening(has_tools=bool(self._tools))
        while not ending:
            self._allowance.steps += 1
            self._supply.steering()
            try:
                reply = await converse(run, self._request, lambda: StreamGuard(run))
            except StoppedError as stopped:
                ending = self._after_stop(stopped)
            else:
                ending = await self._after_reply(reply)
        return ending

    def _request(self) -> Request:
        budget = self._run.settings.thinking_tokens
        return Request(self._run.conversation(), self._tools, self._think, thinking_budget=budget)

    async def _after_reply(self, reply: Reply) -> Answer | None:
        run, message = self._run, reply.message
        if message.calls:
            run.record(message)
            run.emit(ToolCallDetected(tool_calls=wire_calls(*message.calls)))
            if limit := self._allowance.limit:
                self._supply.refusals(message.calls, limit)
                return Answer.failure(f"Stopped without an answer: {limit}.")
            self._allowance.nudges_in_a_row = 0
            await self._supply.results(message.calls, [bad.correction for bad in reply.bad_calls])
            return None
        if reply.bad_calls:
            bad = reply.bad_calls[0]
            problem = f"the model's call was unusable ({bad.kind.replace('_', ' ')})"
            return self._send_back(message, bad.correction, problem)
        if not message.text:
            return self._send_back(message, EMPTY, "the model's reply was empty")
        return self._review(message, reply.cut_off)

    def _review(self, message: Message, cut_off: bool) -> Answer | None:
        """Accept a reply without calls as the answer, unless a guard objects."""
        run, text = self._run, message.text
        # Without tools the model only talks, and there is no record to hold its words against.
        objections = list(review.objections(run, text)) if self._tools else []
        if self._tools and not self._allowance.limit:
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
        if not self._allowance.take_nudge():
            return Answer.failure(f"Stopped without an answer: {problem}.")
        run.notify(f"Asking again: {problem}.")
        run.record(Message.user(self._allowance.closing_notice() or nudge, from_harness=True))
        return None
