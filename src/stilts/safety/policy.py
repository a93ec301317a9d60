"""Which calls need a person's word."""

from typing import Literal

from stilts.core.tool import Effect
from stilts.safety.sandbox import Sandbox

ApprovalMode = Literal["auto", "ask", "all"]


def reason_to_ask(mode: ApprovalMode, effect: Effect, sandbox: Sandbox) -> str | None:
    """Why a call must be approved first, or None if it may simply run."""
    if mode == "all" or effect is Effect.READ:
        return None
    if effect is Effect.NETWORK:
        return "It uses the network."
    if effect is Effect.EXECUTE and not sandbox.confined:
        return "There is no sandbox, so the command has all of your rights."
    if mode == "ask":
        return "It changes files." if effect is Effect.WRITE else "It runs a command."
    return None
