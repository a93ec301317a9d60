"""Commands that change what the model is sent."""

from stilts.agent.context import compaction
from stilts.agent.context.briefing import briefing, state_in
from stilts.agent.context.tools import checkpoint_text
from stilts.agent.context.working_set import clip, state_of
from stilts.app.slash.command import Call, slash
from stilts.app.slots import slot_command
from stilts.core.commands import Prompt
from stilts.core.errors import StiltsError
from stilts.core.events import CommandFinished
from stilts.core.messages import Message, ToolCall
from stilts.core.slots import SlotControl
from stilts.store.log import Log, Reset, RunEnd, WorkState


@slash("/compact", alone=True)
async def compact(call: Call) -> str:
    """Shorten the conversation now."""
    run, request = await call.start_run(), call.session.setup.request()
    await run.window.measure(run.model, request)
    before = run.window.used
    if not await compaction.compact(run, request, "manual"):
        return "There is nothing to leave out."
    return f"Compacted from about {before:,} tokens to {run.window.used:,}."


@slash("/continue")
async def go_on(call: Call) -> CommandFinished:
    """Send the request that was stopped for want of room, or else tell the model to go on."""
    held = _held(call.session.log)
    if not (held or call.session.log.messages):
        raise StiltsError("Nothing has been asked yet, so there is nothing to go on with.")
    prompt = held or Prompt(text="Go on.")
    finished = await call.session.run(prompt.model_copy(update={"force": True}))
    return CommandFinished(status=finished.status)


@slash("/checkpoint [NOTE]", alone=True)
async def checkpoint(call: Call) -> str:
    """Save a short statement of the work's state."""
    text = checkpoint_text(await _summed_up(call))
    return f"{text}\nSaved as {call.bound.checkpoints.add(text)}"


@slash("/checkpoints")
async def checkpoints(call: Call) -> str:
    """List this project's checkpoints."""
    return call.bound.list_checkpoints(call.session.setup.toolbox.context)


@slash("/load-checkpoint [ID]", alone=True)
async def load_checkpoint(call: Call) -> str:
    """Go on from a checkpoint alone: the latest, or the one named."""
    text = call.bound.checkpoints.read(*filter(None, [call.text]))
    shown = clip(text, call.session.setup.window.chars("history"))
    _restart(call, shown, state_in(text))
    return f"{text}\nThe conversation now starts from this."


@slash("/rebase [NOTE]", alone=True)
async def rebase(call: Call) -> str:
    """Save a checkpoint, and go on from it alone."""
    state = await _summed_up(call)
    saved = call.bound.checkpoints.add(checkpoint_text(state))
    text = briefing(state, call.session.setup.window.briefing_chars)
    _restart(call, text, state)
    return f"{text}\nThe conversation now starts from this. Saved as {saved}"


@slash("/bootstrap [GOAL]", alone=True)
async def bootstrap(call: Call) -> str:
    """Write a packet from which another model can take over."""
    executor = call.session.setup.executor("/bootstrap")
    outcome = await executor.call(ToolCall(name="agent_bootstrap", arguments={"goal": call.text}))
    if not outcome.ok:
        raise StiltsError(outcome.result.text)
    return outcome.result.whole or outcome.result.text


@slash("/clear", alone=True)
async def clear(call: Call) -> str:
    """Drop the conversation. Notes and evidence stay."""
    log = call.session.log
    log.append(Reset(why="clear", state=WorkState(notes=state_of(log).notes)))
    return "Cleared the conversation."


@slash("/wipe-agent", alone=True)
async def wipe_agent(call: Call) -> str:
    """Drop the conversation, its cache, evidence and notes. Memory stays."""
    call.session.log.append(Reset(why="wipe"))
    try:
        if isinstance(model := await call.session.model(), SlotControl):
            await model.erase_slot()
    except StiltsError as error:
        return f"Dropped the conversation, evidence and notes, but not the cache. {error}"
    return "Dropped the conversation, its cache, evidence and notes."


@slash("/slot [ACTION]", alone=True)
async def slot(call: Call) -> str:
    """Manage the server's cache: status, warm-base, save, restore or erase."""
    return await slot_command(call.session, call.text or "status")


def _held(log: Log) -> Prompt | None:
    """It outlasts the commands that make room for it, but not a wipe or a later run."""
    for entry in reversed(log.entries):
        match entry.body:
            case RunEnd(held=held):
                return held
            case Reset(why="wipe"):
                break
    return None


async def _summed_up(call: Call) -> WorkState:
    """A guided model has not read the conversation, and would take long to, so it is not asked."""
    setup = call.session.setup
    state = state_of(setup.log)
    if not (state.requests or state.summary or call.text):
        raise StiltsError("Nothing has been asked yet, so there is no state to save.")
    state = state.model_copy(update={"notes": (*state.notes, *filter(None, [call.text]))})
    try:
        run = await call.start_run()
    except StiltsError:
        return state
    if setup.options.is_guided(run.model) or not setup.log.messages:
        return state
    return await compaction.summarised(run, setup.request(), state)


def _restart(call: Call, text: str, state: WorkState) -> None:
    opening = Message.user(text, from_harness=True)
    call.session.log.append(Reset(why="rebase", messages=(opening,), state=state))
