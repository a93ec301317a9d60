"""Finding a slash command, and seeing that it ends in one event however it ends."""

import asyncio
from dataclasses import replace
from difflib import get_close_matches

from stilts.app.slash import (
    attachments,
    context,
    jobs,
    looking,
    metrics,
    model,
    permissions,
    session,
    web,
    work,
)
from stilts.app.slash.command import Call, Slash, slash
from stilts.core.errors import StiltsError, UsageError
from stilts.core.events import CommandFinished

_GROUPS = (model, permissions, work, jobs, attachments, web, looking, metrics, context, session)


@slash("/help")
async def list_commands(call: Call) -> str:
    """List the commands."""
    width = max(len(command.usage) for command in COMMANDS.values())
    return "\n".join(f"{command.usage:{width}}  {command.summary}" for command in COMMANDS.values())


COMMANDS = {
    command.name: command
    for group in (
        [list_commands],
        *(vars(m).values() for m in _GROUPS),
    )
    for command in group
    if isinstance(command, Slash)
}


async def carry_out(call: Call) -> CommandFinished:
    """`call.text` is the whole line."""
    try:
        name, *rest = call.text.split(maxsplit=1) or [""]
        command, call = _find(name), replace(call, text="".join(rest).strip())
        command.check(call.text)
        waits = command.waits(call.text)
        result = await (_alone(command, call) if waits else command.handler(call))
    except (StiltsError, OSError) as error:
        return CommandFinished(status="failed", content=str(error))
    except Exception as error:
        broke = f"Stilts itself failed; please report this: {error!r}"
        return CommandFinished(status="failed", content=broke)
    return CommandFinished(content=result) if isinstance(result, str) else result


def _find(name: str) -> Slash:
    if command := COMMANDS.get(name.lower()):
        return command
    advice = [f"Did you mean {near}?" for near in get_close_matches(name[:40], COMMANDS, n=1)]
    raise UsageError(" ".join([f"There is no command {name[:40]}.", *advice, "See /help."]))


async def _alone(command: Slash, call: Call) -> str | CommandFinished:
    async with call.session.exclusive(lambda: task.cancel()):
        task = asyncio.ensure_future(command.handler(call))
        try:
            return await task
        except asyncio.CancelledError:
            if (caller := asyncio.current_task()) and caller.cancelling():
                raise
            return CommandFinished(status="canceled")
