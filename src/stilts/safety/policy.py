"""Which calls need a person's word."""

from typing import Literal

from stilts.core.tool import Effect
from stilts.safety.sandbox import Sandbox
from stilts.safety.view import holds_home

ApprovalMode = Literal["auto", "ask", "all"]


def reason_to_ask(mode: ApprovalMode, effect: Effect, sandbox: Sandbox) -> str | None:
    """Why a call must be approved first, or None if it may simply run."""
    if mode == "all" or effect is Effect.READ:
        return None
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
    return None
