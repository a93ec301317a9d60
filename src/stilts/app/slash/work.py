"""Commands for planning work, handing it on, and looking at and committing what it changed."""

import asyncio
import textwrap

from stilts.agent import checklist
from stilts.app.slash.command import Call, slash
from stilts.core.commands import Prompt
from stilts.core.errors import StiltsError
from stilts.core.events import CommandFinished, PlanUpdated, RunStatus
from stilts.core.messages import ToolCall
from stilts.store.log import Plan
from stilts.workspace.committing import commit_changes, own_changes

_SUBJECT_CHARS = 72


@slash("/plan [REQUEST]")
async def plan(call: Call) -> str | CommandFinished:
    """Plan a request while only reading. Then /plan accept, or /plan drop. Alone, show the plan."""
    session, word = call.session, call.text.lower()
    if not word:
        return session.log.plan.text or "There is no plan. `/plan REQUEST` draws one up."
    if word == "accept":
        if not any(checklist.open_steps(session.log.plan.text)):
            raise StiltsError("No step is left to do. `/plan REQUEST` draws up a plan.")
        await _set_plan(call, Plan(text=session.log.plan.text))
        return CommandFinished(status=await _carry_out(call))
    await _set_plan(call, Plan(is_proposed=word != "drop"))
    if word == "drop":
        return "The plan is dropped."
    return CommandFinished(status=(await session.run(Prompt(text=call.text))).status)


@slash("/queue PROMPT")
async def queue(call: Call) -> CommandFinished:
    """Ask this when the run has ended, instead of steering the run."""
    return CommandFinished(status=(await call.session.run(Prompt(text=call.text))).status)


@slash("/delegate TASK", alone=True)
async def delegate(call: Call) -> CommandFinished:
    """Give a task to a child agent. Start it with @NAME for one of your profiles."""
    first, _, rest = call.text.partition(" ")
    agent, task = (first[1:], rest) if first.startswith("@") else ("", call.text)
    executor = call.session.setup.executor(task)
    wanted = ToolCall(name="delegate", arguments={"tasks": [task], "agent": agent})
    outcome = await executor.call_for_user(wanted)
    if changed := executor.turn.changed:
        call.note_change("had a child agent change", changed)
    return CommandFinished(status="done" if outcome.ok else "failed", content=outcome.result.text)


@slash("/diff")
async def diff(call: Call) -> str:
    """Show what this session has changed."""
    history = call.session.setup.toolbox.history

    def render() -> str:
        return "".join(
            history.diff(name, change) or f"{name} changed, but not as text.\n"
            for name, changes in own_changes(history.of_session()).items()
            for change in changes
        )

    return (await asyncio.to_thread(render)).rstrip("\n") or "This session has changed nothing."


@slash("/commit [MESSAGE]", alone=True)
async def commit(call: Call) -> str:
    """Commit this session's changes to git, and none of your own."""
    toolbox, key = call.session.setup.toolbox, f"committed:{call.session.info.id}"
    turns = [turn for turn in toolbox.history.of_session() if turn.id > call.store.remembered(key)]
    if not turns:
        raise StiltsError("This session has no changes to commit.")
    lines = textwrap.wrap(" ".join(turns[0].label[:1000].split()), _SUBJECT_CHARS)
    subject = "".join(lines[:1]) + " ..." * (len(lines) > 1)
    root = toolbox.context.workspace.root
    report = await commit_changes(root, turns, toolbox.history.content, call.text or subject)
    call.store.remember(key, turns[-1].id)
    return report


async def _set_plan(call: Call, plan: Plan) -> None:
    session = call.session
    async with session.exclusive(lambda: None):
        session.log.append(plan)
        session.setup.toolbox.gate.planning = plan.is_proposed
        session.events.emit(PlanUpdated(content=plan.text))
        session.announce_mode()


async def _carry_out(call: Call) -> RunStatus:
    """A model that steers gets the whole plan. Playbooks get a step at a time."""
    session, text = call.session, call.session.log.plan.text
    if not session.setup.options.is_guided(await session.model()):
        order = f"I accept the plan. Carry it out, and tick steps off with the plan tool.\n{text}"
        return (await session.run(Prompt(text=order))).status
    for step in checklist.open_steps(text):
        if (status := (await session.run(Prompt(text=step))).status) != "done":
            return status
        ticked = checklist.ticked(session.log.plan.text, step)
        checklist.keep(session.log, session.events.emit, ticked)
    return "done"
