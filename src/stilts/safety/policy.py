"""Whether a call simply runs, and if not, who may allow it and for how long."""

from dataclasses import dataclass

from stilts.core.events import ApprovalMode, Scope
from stilts.core.tool import Effect
from stilts.safety.permissions import Rule
from stilts.safety.sandbox import Sandbox
from stilts.safety.view import holds_home


@dataclass(frozen=True)
class Need:
    """What a call asks for. The fields after `effect` are those of its `Action`."""

    effect: Effect
    concern: str = ""
    insists: bool = False
    consent: str = ""


@dataclass(frozen=True)
class Hold:
    """A call must be allowed first."""

    reason: str
    scopes: tuple[Scope, ...] = ("once",)
    reviewable: bool = False


def hold_on(
    need: Need, mode: ApprovalMode, rule: Rule | None, sandbox: Sandbox, *, consented: bool = False
) -> Hold | None:
    """None if the call may run. The strictest consideration comes first."""
    if need.insists:
        return Hold(need.concern or "It is always asked for.")
    if rule == "asks":
        return Hold(need.concern or "Your rule for this tool is to ask.")
    if need.consent and not consented and mode != "all" and rule != "runs":
        reason = need.concern or f"It needs your consent to use the {need.consent}."
        return Hold(reason, ("once", "session", "always"))
    reviewable = mode != "ask"
    if rule == "reviewed":
        return Hold(need.concern or "Your rule for this tool is a review.", reviewable=reviewable)
    if mode == "all" or need.consent:
        return None
    if need.concern and need.effect is not Effect.NETWORK:
        return Hold(need.concern, reviewable=reviewable)  # Leaving the bounds is for one call.
    if rule != "runs" and (reason := need.concern or _reason(mode, need.effect, sandbox)):
        return Hold(reason, ("once", "session"), reviewable)
    return None


def _reason(mode: ApprovalMode, effect: Effect, sandbox: Sandbox) -> str:
    if effect is Effect.READ:
        return ""
    if effect is Effect.NETWORK:
        return "It uses the network."
    if effect is Effect.EXECUTE and sandbox.name == "none":
        return "There is no sandbox, so the command has all of your rights."
    if holds_home(sandbox.root):
        return "This folder holds your home, where a new file can run at your next login."
    if effect is Effect.EXECUTE and not sandbox.confined:
        return "This folder holds the settings and sessions of Stilts."
    if mode == "ask":
        return "It changes files." if effect is Effect.WRITE else "It runs a command."
    return ""
