"""Commands for memory, sessions and undo."""

import asyncio
import time
from pathlib import Path

from stilts.app.slash.command import Call, slash
from stilts.core.events import CommandFinished
from stilts.knowledge.memory.memory import Memory

_LISTED = 20


@slash("/recall [WORDS]")
async def recall(call: Call) -> str:
    """Search the memories, or list the latest."""
    store = call.session.setup.toolbox.context.memory
    found = await asyncio.to_thread(
        lambda: store.search(call.text) if call.text else store.listed(limit=_LISTED)
    )
    return "\n".join(map(store.line, found)) or "No memory matches."


@slash("/remember TEXT")
async def remember(call: Call) -> str:
    """Store a memory for this project."""
    store = call.session.setup.toolbox.context.memory
    stored = await asyncio.to_thread(store.add, Memory(call.text, project=store.project))
    return f"Remembered: {store.line(stored)}"


@slash("/sessions")
async def sessions(call: Call) -> str:
    """List this folder's sessions."""
    lines = [
        f"{each.id}  {time.strftime('%Y-%m-%d %H:%M', time.localtime(each.updated))}  "
        + call.store.title(each)
        for each in call.store.recent(Path(call.session.info.workspace), _LISTED)
    ]
    return "\n".join(lines) or "There are no sessions here yet."


@slash("/resume ID", alone=True)
async def resume(call: Call) -> CommandFinished:
    """Change to the session of this id or name."""
    return CommandFinished(then="resume", resume_id=call.store.find(call.text).id)


@slash("/name TEXT")
async def name(call: Call) -> str:
    """Name this session."""
    call.session.info = call.store.rename(call.session.info, call.text)
    return f"This session is now called {call.text}."


@slash("/undo", alone=True)
async def undo(call: Call) -> CommandFinished:
    """Take back the latest turn's changes."""
    undone = call.session.setup.toolbox.history.undo()
    if names := [*undone.restored, *undone.removed]:
        call.note_change("undid the last change to", names)
    return CommandFinished(status="failed" if undone.kept else "done", content=str(undone))


@slash("/exit")
async def leave(call: Call) -> CommandFinished:
    """Leave."""
    return CommandFinished(then="exit")
