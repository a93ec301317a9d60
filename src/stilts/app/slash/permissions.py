"""Commands that change what runs unasked."""

from typing import cast, get_args

from stilts.app.slash.command import Call, slash
from stilts.core.errors import StiltsError, UsageError
from stilts.core.events import ApprovalMode
from stilts.core.tool import Effect
from stilts.safety.permissions import RULES

MODES = {
    "ask": "Every edit and command is asked for.",
    "auto": "Undoable edits and sandboxed commands run. The rest is reviewed or asked for.",
    "all": "Calls run unasked, and may leave the sandbox.",
}


@slash("/approve [MODE]")
async def approve(call: Call) -> str:
    """Show or change what runs unasked: ask, auto or all."""
    gate, mode = call.session.setup.toolbox.gate, call.text.lower()
    if mode and mode not in get_args(ApprovalMode):
        raise UsageError("Use /approve ask, /approve auto or /approve all.")
    if mode == "all" and gate.mode != "all":
        await _confirm(call, "Let every edit and command run unasked, outside the sandbox too?")
    if mode:
        gate.mode = cast(ApprovalMode, mode)
        call.session.announce_mode()
    return f"{gate.mode}: {MODES[gate.mode]}"


@slash("/permit [TOOL RULE]")
async def permit(call: Call) -> str:
    """List the rules, or set one for this session: runs, reviewed, asks, off or default."""
    toolbox = call.session.setup.toolbox
    gate, rules = toolbox.gate, toolbox.gate.permissions.rules
    if not call.text:
        listed = dict.fromkeys(sorted(gate.standing), "runs") | rules
        return "\n".join(f"{name} {rule}" for name, rule in listed.items()) or "There are no rules."
    name, _, word = " ".join(call.text.split()).partition(" ")
    rule = next((rule for rule in RULES if rule == word.lower()), None)
    if not rule and word.lower() != "default":
        raise UsageError(f"Use /permit TOOL RULE. The rules are {', '.join(RULES)} and default.")
    await toolbox.catalog.load(name)
    tool = toolbox.catalog.find(name)
    if rule == "runs" and tool.effect is not Effect.READ:
        await _confirm(call, f"Let {tool.name} run unattended for the rest of this session?")
    gate.standing.discard(tool.name)
    for each in (tool.name, *tool.aliases):
        rules.pop(each, None)
    if rule:
        rules[tool.name] = rule
    return f"{tool.name} {gate.rule(tool) or 'follows the mode'}."


@slash("/consent [on|off]")
async def consent(call: Call) -> str:
    """Show, give or withdraw the remembered consent to use the web."""
    gate = call.session.setup.toolbox.gate
    permissions = gate.permissions
    match call.text.lower():
        case "on":
            permissions.consent("web", remember=True)
        case "off":
            permissions.withdraw("web")
        case other if other:
            raise UsageError("Use /consent on or /consent off.")
    if gate.mode == "all" and not permissions.has_consent("web"):
        return "There is no consent, but the web tools run unasked until you leave /approve all."
    return "The web tools " + ("run unasked." if permissions.has_consent("web") else "ask first.")


async def _confirm(call: Call, question: str) -> None:
    if not await call.session.setup.toolbox.questions.confirm(question):
        raise StiltsError("That was not confirmed, so nothing has changed.")
