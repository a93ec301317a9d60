"""Commands for the web, and for the built-in system prompts."""

from dataclasses import replace
from typing import get_args

from stilts.agent.system import PRESETS
from stilts.app.slash.command import Call, slash
from stilts.core.errors import UsageError
from stilts.core.messages import Message
from stilts.knowledge.web.settings import SearchMode
from stilts.tools.web import CONSENT


@slash("/search [MODE]")
async def search(call: Call) -> str:
    """Show or set when the web is searched: off, auto or always."""
    toolbox = call.session.setup.toolbox
    web, modes = toolbox.context.web, {mode: mode for mode in get_args(SearchMode)}
    if call.text and call.text.lower() not in modes:
        raise UsageError("Use /search off, auto or always. /research QUESTION looks one thing up.")
    web.mode = modes.get(call.text.lower(), web.mode)
    if web.mode == "off":
        return "Web search is off."
    asks = not toolbox.gate.has_consent(CONSENT) and toolbox.gate.mode != "all"
    return f"Web search is {web.mode}, through {web.engine}." + " It asks first." * asks


@slash("/research QUESTION", alone=True)
async def research(call: Call) -> str:
    """Look a question up on the web, and save the answer and its sources as Markdown."""
    from stilts.agent.playbooks.research import investigate, report

    run = await call.start_run()
    pack = await investigate(run, call.text)
    run.record(Message.user(call.text))
    run.record(Message.assistant(text := report(pack)))
    return f"{text}\n\nSaved as {pack.save(run.executor.context.web.packs)}"


@slash("/preset [NAME]", alone=True, looking=("",))
async def preset(call: Call) -> str:
    """List the built-in system prompts, or change to one."""
    setup = call.session.setup
    if not call.text:
        return "\n".join(f"{name:10} {each.text}" for name, each in PRESETS.items())
    if not (chosen := PRESETS.get(call.text.lower())):
        raise UsageError(f"There is no preset {call.text[:40]!r}. There are {', '.join(PRESETS)}.")
    setup.options = replace(setup.options, system=chosen.text)
    return f"The system prompt is now the preset {chosen.title}."
