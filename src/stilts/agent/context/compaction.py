"""Making room in the window: rarely, and in one batch, since each time costs the cache."""

from collections.abc import Sequence
from dataclasses import replace

from stilts.agent.context.briefing import HEADING, briefing
from stilts.agent.context.working_set import describe, state_of
from stilts.agent.run import Run
from stilts.core.errors import ModelError
from stilts.core.events import (
    Compacted,
    CompactionProgress,
    CompactionSkipped,
    CompactionStarted,
    CompactionTrigger,
    wire_messages,
)
from stilts.core.messages import Message, ToolCall
from stilts.core.model import Request
from stilts.store.log import Reset, WorkState

SUMMARISE = (
    "Make no call. In a few sentences, say what has been found, decided and done so far, and what"
    " is left to do. Keep exact names and numbers."
)

_SUMMARY_TOKENS = 256
_THINKING_TOKENS = 32
_WORTH_FREEING = 0.1
_SHORT_CHARS = 160


async def compact(run: Run, request: Request, trigger: CompactionTrigger) -> bool:
    """Replace the conversation that `request` holds with a shorter one, if that frees enough."""
    window, state = run.window, state_of(run.log, run.executor)

    def tokens(messages: Sequence[Message]) -> int:
        return window.estimate(replace(request, messages=[*request.messages[:1], *messages]))

    before, least = tokens(run.log.messages), tokens(_briefed(run, state, _shortenings(run)[-1]))
    is_optional = trigger == "pressure" and window.pressure == "high"
    is_repeat = trigger == "manual" and not run.log.recent
    if is_repeat or before - least < (window.size * _WORTH_FREEING if is_optional else 1):
        run.emit(CompactionSkipped(compaction_trigger=trigger, content="It would free too little."))
        return False
    run.emit(CompactionStarted(compaction_trigger=trigger, tokens=window.used))
    pruned, *shorter = _shortenings(run)
    target = min(tokens([]) + window.tokens("history"), before // 2)
    kept = _briefed(run, state, pruned)
    if tokens(kept) > target:
        state = await summarised(run, request, state)
        options = [_briefed(run, state, messages) for messages in shorter]
        kept = next((messages for messages in options if tokens(messages) <= target), options[-1])
    run.log.append(Reset(why="compaction", messages=tuple(kept), state=state))
    window.used = tokens(kept)
    sent = wire_messages(kept)
    run.emit(
        Compacted(
            compaction_trigger=trigger, tokens=window.used, content=kept[0].text, messages=sent
        )
    )
    return True


async def summarised(run: Run, request: Request, state: WorkState) -> WorkState:
    """With the model's summary, if it can give one. The question extends the cached prompt."""
    most = min(_SUMMARY_TOKENS, run.window.size // 16)
    asked = replace(
        request,
        messages=[*request.messages, Message.user(SUMMARISE, from_harness=True)],
        max_tokens=most + _THINKING_TOKENS,
        thinking_budget=_THINKING_TOKENS,
    )
    if not run.settings.uses("summary") or run.window.estimate(asked) + 2 * most > run.window.size:
        return state
    run.emit(CompactionProgress(content="Summing up the conversation"))
    try:
        text = (await run.generate(asked)).message.text.strip()
    except ModelError:
        return state
    return state.model_copy(update={"summary": text}) if text else state


def _shortenings(run: Run) -> list[list[Message]]:
    """The conversation with less and less in it. Each keeps the request in hand, if any."""
    messages = [m for m in run.log.messages if not (m.from_harness and m.text.startswith(HEADING))]
    asked = max((n for n, m in enumerate(messages) if _is_request(m)), default=len(messages))
    step = max((n for n, m in enumerate(messages) if m.role == "assistant"), default=0)
    step = max(step, asked + 1)
    calls = {call.id: call for message in messages for call in message.calls}
    numbers = {e.call.id: n for n, e in enumerate(run.log.evidence, 1) if e.call.id in calls}
    stubs = [_stub(m, calls.get(m.call_id), numbers.get(m.call_id, 0)) for m in messages]
    request = messages[asked : asked + 1]
    # Kept without its answer, a finished request would be taken up again. The briefing has it.
    is_answered = any(m.role == "assistant" and not m.calls for m in messages[-1:])
    return [
        [*filter(None, stubs[:step]), *messages[step:]],
        [*request, *messages[step:]],
        [*request, *filter(None, stubs[step:])],
        [] if is_answered else request,
    ]


def _stub(message: Message, call: ToolCall | None, number: int) -> Message | None:
    """Without tool output, thinking, or what Stilts itself added."""
    if message.from_harness:
        return None
    if call and len(message.text) > _SHORT_CHARS:
        return Message.result(call, f"[E{number} {describe(call)}: left out; see read_evidence]")
    if message.role == "assistant":
        return Message.assistant(message.text, calls=message.calls)
    return message


def _briefed(run: Run, state: WorkState, kept: list[Message]) -> list[Message]:
    requests = [message.text for message in kept if _is_request(message)]
    text = briefing(state, run.window.briefing_chars, current=requests[-1] if requests else "")
    return [Message.user(text, from_harness=True), *kept]


def _is_request(message: Message) -> bool:
    return message.role == "user" and not message.from_harness
