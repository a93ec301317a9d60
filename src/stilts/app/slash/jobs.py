"""Commands for background tasks."""

import re

from stilts.app.slash.command import Call, slash
from stilts.core.errors import UsageError
from stilts.safety.process import shortened

_SHOWN_CHARS = 10_000


@slash("/tasks [N | stop N]")
async def tasks(call: Call) -> str:
    """List the background tasks, show one's output, or stop it."""
    context = call.session.setup.toolbox.context
    if not call.text:
        return str(context.sandbox.jobs)
    if not (asked := re.fullmatch(r"(stop\s+)?([0-9]{1,9})", call.text, re.IGNORECASE)):
        raise UsageError("Use /tasks, /tasks N or /tasks stop N, where N is a task's number.")
    job = context.sandbox.jobs.find(int(asked[2]))
    if not asked[1]:
        return f"{job}\n{shortened(job.output.text(), _SHOWN_CHARS)}".rstrip()
    if not job.task.done():
        await job.stop()
        context.interrupt(f"The user stopped {job.title}.")
    return str(job)
