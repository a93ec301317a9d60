"""Bringing a request the memories that bear on it."""

import asyncio

from stilts.agent.run import Run
from stilts.core.errors import StiltsError
from stilts.core.events import Event
from stilts.knowledge.memory.memory import Memory
from stilts.tools.memory import HEADING, fitted


async def recalled(run: Run, chars: int) -> str:
    """At most `chars` of the matches that the conversation does not hold yet, or ""."""
    store = run.executor.context.memory
    if not (run.settings.uses("recall") and chars > len(HEADING) and store.exists):
        return ""
    events: list[Event] = []  # They must be emitted on the loop, not on the search's thread.
    try:
        matches = await asyncio.to_thread(store.search, run.prompt.text, events.append)
        text, shown = fitted(store, [m for m in matches if not _is_held(run, m)], chars)
        await asyncio.to_thread(store.count_access, shown)
    except StiltsError as error:
        run.notify(f"No memories were recalled. {error}")
        return ""
    for event in events:
        run.emit(event)
    return text


def _is_held(run: Run, memory: Memory) -> bool:
    """Whether it was recalled, said or stored in what the model will be sent."""
    first_word = memory.content.partition(" ")[0]
    return any(
        first_word in text and memory.content in " ".join(text.split())
        for message in run.conversation()
        for text in (message.text, *(str(v) for c in message.calls for v in c.arguments.values()))
    )
