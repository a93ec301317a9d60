"""Commands that show what a session has: its tools, evidence, notes and state."""

import json
from dataclasses import replace

from stilts.agent.context.tools import checkpoint_text
from stilts.agent.context.working_set import finding, state_of
from stilts.app.home import home
from stilts.app.slash.command import Call, slash
from stilts.core.commands import Prompt
from stilts.core.errors import UsageError
from stilts.core.events import CommandFinished
from stilts.core.messages import Message, ToolCall
from stilts.runtime.settings import RuntimeSettings
from stilts.store.log import Note

_LISTED = 20
_SHOWN_CHARS = 40_000
_LONGEST_NOTE = 500


@slash("/tools")
async def tools(call: Call) -> str:
    """List the tools. A star marks those that every request declares."""
    setup = call.session.setup
    await setup.toolbox.catalog.discover(setup.events.emit)
    declared = {tool.name for tool in setup.request().tools}
    return "\n".join(
        f"{'*' if tool.name in declared else ' '} {tool.arguments.usage}: {tool.spec.description}"
        for tool in setup.toolbox.tools
    )


@slash("/skills")
async def skills(call: Call) -> str:
    """List the skills. /NAME, with or without a request after it, follows one."""
    found = call.session.setup.toolbox.catalog.extensions.skills
    listed = "\n".join(f"/{skill.name}  {skill.description}" for skill in found)
    return listed or f"There are no skills. One goes in {home() / 'skills' / 'NAME' / 'SKILL.md'}."


@slash("/skill NAME [TEXT]")
async def skill(call: Call) -> CommandFinished:
    """Follow a skill, even one that has a command's name."""
    name, *request = call.text.split(maxsplit=1)
    found = call.session.setup.toolbox.catalog.extensions.skills.find(name)
    finished = await call.session.run(Prompt(text="".join(request), skill=found.name))
    return CommandFinished(status=finished.status)


@slash("/tool NAME [JSON]", alone=True)
async def tool(call: Call) -> CommandFinished:
    """Run a tool yourself."""
    name, _, written = call.text.partition(" ")
    try:
        wanted = ToolCall(name=name, arguments=json.loads(written or "{}"))
    except (ValueError, RecursionError):
        raise UsageError('Give the arguments as a JSON object: {"path": "README.md"}') from None
    executor = call.session.setup.executor(f"/tool {name}")
    outcome = await executor.call_for_user(wanted)
    if changed := executor.turn.changed:
        call.note_change("changed", changed)
    return CommandFinished(status="done" if outcome.ok else "failed", content=outcome.result.text)


@slash("/evidence [ID]")
async def evidence(call: Call) -> str:
    """List the latest results, or show one whole."""
    if call.text:
        context = replace(call.session.setup.toolbox.context, max_chars=_SHOWN_CHARS)
        return call.bound.read_evidence(context, call.text)
    results = call.session.log.evidence
    first = max(len(results) - _LISTED, 0)
    lines = [finding(number, each, "") for number, each in enumerate(results[first:], first + 1)]
    return "\n".join(lines) or "There is no evidence yet."


@slash("/notes")
async def notes(call: Call) -> str:
    """List this session's notes."""
    return "\n".join(state_of(call.session.log).notes) or "There are no notes. /note adds one."


@slash("/note TEXT")
async def note(call: Call) -> str:
    """Give the model a line that it keeps through compaction."""
    if len(call.text) > _LONGEST_NOTE:
        raise UsageError(f"A note holds up to {_LONGEST_NOTE} characters. Put more in AGENTS.md.")
    call.session.log.append(Note(text=" ".join(call.text.split())))
    return "Noted."


@slash("/state")
async def state(call: Call) -> str:
    """Show the working set: goal, changes, checks, findings and the next step."""
    now = state_of(call.session.log)
    return checkpoint_text(now) if now.requests or now.summary else "Nothing has been asked yet."


@slash("/context")
async def context(call: Call) -> str:
    """Show what fills the window, and what the fixed prompt costs."""
    setup, model = call.session.setup, await call.session.model()
    window, whole, fixed = setup.window, setup.request(), setup.request(fixed_only=True)
    # Some templates refuse to render a conversation in which the user has not spoken.
    fixed = replace(fixed, messages=[*fixed.messages, Message.user(".")])
    counts = [await model.count(request) for request in (fixed, whole)]
    base, used = (n or window.estimate(r) for n, r in zip(counts, (fixed, whole), strict=True))
    full = replace(window, used=max(used, base))
    caps = [f"{part} {full.chars(part):,}" for part in ("result", "evidence", "notes", "memory")]
    return "\n".join(
        [
            f"{full.used:,} of {full.size:,} tokens ({'counted' if all(counts) else 'estimated'})."
            f" The pressure is {full.pressure}.",
            f"Fixed prompt: {base:,} tokens, with {len(whole.tools)} tools.",
            f"Conversation: {full.used - base:,} tokens, in {len(setup.log.messages)} messages.",
            f"Caps, in characters: {', '.join(caps)}.",
        ]
    )


@slash("/runtime")
async def runtime(call: Call) -> str:
    """Describe the model and its server."""
    from stilts.runtime.embedded import EmbeddedServer

    model = await call.session.model()
    is_guided = call.session.setup.options.is_guided(model)
    facts = {"model": model.name, "guidance": "guided" if is_guided else "free"}
    facts |= vars(model.capabilities)
    if not model.capabilities.parameters:
        del facts["parameters"]
    server = await EmbeddedServer(home(), RuntimeSettings()).status()
    if server and server.model == model.name:
        facts |= {"server": f"{server.program}, process {server.pid}", "log": str(server.log)}
    return "\n".join(f"{key.replace('_', ' '):15} {value}" for key, value in facts.items())
