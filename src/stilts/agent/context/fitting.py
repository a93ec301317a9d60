"""Sending the conversation only when it fits the window."""

from collections.abc import Callable

from stilts.agent.context.compaction import compact
from stilts.agent.run import Run, Watch
from stilts.core.errors import ContextOverflowError
from stilts.core.model import Reply, Request


class NoRoomError(ContextOverflowError):
    """The request fits, but leaves so little room that the user should decide."""


async def converse(run: Run, build: Callable[[], Request], watch: Callable[[], Watch]) -> Reply:
    """The next reply. If the server refuses the prompt's size, learn from that and try again."""
    request = await _fitted(run, build)
    try:
        reply = await run.generate(request, aloud=True, watch=watch())
    except ContextOverflowError as refusal:
        run.window.learn_from(refusal, request)
        if not (run.settings.uses("compaction") and await compact(run, request, "overflow")):
            raise
        request = await _fitted(run, build)
        reply = await run.generate(request, aloud=True, watch=watch())
    if reply.usage.prompt_tokens:
        run.window.learn(request, reply.usage.prompt_tokens)
        run.window.used += reply.usage.output_tokens
    return reply


async def _fitted(run: Run, build: Callable[[], Request]) -> Request:
    window, request = run.window, build()
    await window.measure(run.model, request)
    is_pressed = window.pressure in ("high", "critical") and run.settings.uses("compaction")
    if is_pressed and await compact(run, request, "overflow" if window.is_overfull else "pressure"):
        await window.measure(run.model, request := build())
    size = (
        f"The prompt is about {window.used:,} tokens, and the model's window holds {window.size:,}."
    )
    if window.is_overfull:
        raise ContextOverflowError(f"{size} Send less, or save it to a file and ask about that.")
    if window.pressure == "critical" and not run.prompt.force:
        raise NoRoomError(
            f"{size} That leaves little room to reply. Send less, raise --context-window, free"
            " room with /rebase or /clear, or go on all the same with /continue."
        )
    return request
