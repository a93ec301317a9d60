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
from stilts.core.errors import StiltsError, UsageError, explained
from stilts.core.events import CommandFinished
from stilts.tools.extensions.skills import Skills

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
        skills = call.session.setup.toolbox.catalog.extensions.skills
        if name.lower() not in COMMANDS and skills.get(name):
            name, rest = looking.skill.name, [call.text]
        command, call = _find(name, skills), replace(call, text="".join(rest).strip())
        command.check(call.text)
        waits = command.waits(call.text)
        result = await (_alone(command, call) if waits else command.handler(call))
    except OSError as error:
        return CommandFinished(status="failed", content=explained(error))
    except StiltsError as error:
        return CommandFinished(status="failed", content=str(error))
    except Exception as error:
        broke = f"Stilts itself failed; please report this: {error!r}"
        return CommandFinished(status="failed", content=broke)
    return CommandFinished(content=result) if isinstance(result, str) else result


def _find(name: str, skills: Skills) -> Slash:
    if command := COMMANDS.get(name.lower()):
        return command
    known = [*COMMANDS, *(f"/{skill.name}" for skill in skills)]
    advice = [f"Did you mean {near}?" for near in get_close_matches(name[:40], known, n=1)]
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
