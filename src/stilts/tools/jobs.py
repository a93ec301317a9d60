"""Commands that go on while the model does something else."""

import asyncio
import time
from typing import Annotated

from pydantic import Field

from stilts.core.errors import ToolError
from stilts.core.tool import Effect, ToolResult
from stilts.safety.jobs import Job
from stilts.safety.process import Completed, shortened
from stilts.safety.settings import MAX_TIMEOUT_SECONDS
from stilts.safety.view import Reach
from stilts.tools.context import ToolContext
from stilts.tools.running import KEPT_CHARS, command_result, ending, fitted, in_a_shell
from stilts.tools.tool import tool

_START_SECONDS = 0.5
_SHORTEST_PAUSE = 1.0
_MOST_CHANGES = 20
_NEWS_CHARS = 600

TaskNumber = Annotated[int, Field(description="the task's number")]


async def run_in_background(
    context: ToolContext, command: str, timeout: float | None, reach: Reach
) -> ToolResult:
    """One that ends at once, as a mistyped one does, gives its result like any other command."""
    argv = in_a_shell(command)
    if timeout is not None and not timeout > 0:
        raise ToolError("timeout is in seconds, above 0. Leave it out for no limit.")
    done: Completed | None = None
    is_awaited = True

    async def work(job: Job) -> str:
        nonlocal done
        done = await context.sandbox.stream(argv, job.output, timeout=timeout, reach=reach)
        state = "timed out" if done.timed_out else f"ended with exit code {done.exit_code}"
        if not is_awaited:
            last = shortened(done.output, _NEWS_CHARS).rstrip()
            context.interrupt(f"{job.title} {state}." + f" It printed:\n{last}" * bool(last))
        return state

    job = await context.sandbox.jobs.start(command, work, context.emit, writes=True)
    async with job.stopped_if_cancelled():
        await job.wait(_START_SECONDS)
        if done:
            await job.wait(None)
    is_awaited = False
    if done:
        return command_result(context, done, ending(done, timeout))
    if job.task.done():
        raise ToolError(str(job))
    # No details: that a check has started is no evidence that it passes.
    return _news(context, job, f"task_output(task={job.number}) reads on, and stop_task ends it.")


@tool(Effect.READ)
async def task_output(
    context: ToolContext,
    task: TaskNumber | None = None,
    wait: Annotated[float, Field(description="seconds to wait for it to end")] = 0,
) -> ToolResult:
    """Read new output of a task that run_shell started with background: true, or list the tasks."""
    if task is None:
        return ToolResult(str(context.sandbox.jobs))
    job = context.sandbox.jobs.find(task)
    if wait > 0:
        await job.wait(min(wait, MAX_TIMEOUT_SECONDS))
    return _news(context, job)


@tool(Effect.READ)
async def stop_task(context: ToolContext, task: TaskNumber) -> ToolResult:
    """Stop a background task or a poll."""
    job = context.sandbox.jobs.find(task)
    await job.stop()
    return _news(context, job)


@tool(Effect.EXECUTE)
async def poll(
    context: ToolContext,
    command: str,
    interval: Annotated[float, Field(description="seconds between runs")] = 10,
) -> ToolResult:
    """Watch a command: rerun it read-only in the background, and tell when its output changes."""
    if not interval >= _SHORTEST_PAUSE:
        raise ToolError(f"interval is in seconds, and at least {_SHORTEST_PAUSE:g}.")
    argv, sandbox = in_a_shell(command), context.sandbox

    async def look() -> str:
        done = await sandbox.run(argv, max_chars=KEPT_CHARS, reach=Reach(read_only=True))
        notes = ending(done, sandbox.settings.timeout_seconds)
        return "\n".join([done.output.rstrip() or "(no output)", *notes])

    latest = await look()

    async def work(job: Job) -> str:
        nonlocal latest
        for _ in range(_MOST_CHANGES):
            earlier = latest
            while latest == earlier:
                await asyncio.sleep(interval)
                latest = await look()
            job.output.add(f"[Then it changed to:]\n{latest}\n")
            context.interrupt(f"{job.title} now prints:\n{shortened(latest, _NEWS_CHARS)}")
        state = f"ended after {_MOST_CHANGES} changes"
        context.interrupt(f"{job.title} {state}. Poll again if you need more.")
        return state

    job = await sandbox.jobs.start(command, work, context.emit, writes=False)
    job.output.add(f"{latest}\n")
    return _news(context, job, "You will be told when its output changes. stop_task ends it.")


def _news(context: ToolContext, job: Job, advice: str = "") -> ToolResult:
    # With its age, waiting again for a silent task does not look like a call made in a loop.
    age = "" if job.task.done() else f" for {time.monotonic() - job.started:.0f} s"
    note = f"[Task {job.number}: {job.state}{age}. {advice}".rstrip() + "]"
    text, whole = fitted(context, job.output.take(), [note])
    return ToolResult(text, whole=whole)
