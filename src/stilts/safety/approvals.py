"""An approval is an event that a command answers."""

import asyncio
import secrets

from stilts.core.commands import Approval, Consent
from stilts.core.errors import ModelError, UsageError
from stilts.core.events import (
    ApprovalDecided,
    ApprovalRequested,
    ConsentDecided,
    ConsentRequested,
    Emit,
    Verdict,
    wire_calls,
)
from stilts.core.messages import ToolCall


class Approvals:
    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._waiting: dict[str, asyncio.Future[Approval]] = {}
        self._standing: dict[str, Approval] = {}

    async def ask(self, call: ToolCall, reason: str, preview: str) -> Approval:
        """Wait for the answer, unless this tool was already allowed for the whole session."""
        if call.name in self._standing:
            return self._standing[call.name]
        approval_id, calls = secrets.token_hex(4), wire_calls(call)
        waiting = self._waiting[approval_id] = asyncio.Future[Approval]()
        verdict: Verdict = "expired"
        try:
            self._emit(
                ApprovalRequested(
                    approval_id=approval_id, tool_calls=calls, reason=reason, preview=preview
                )
            )
            answer = await waiting
            verdict = "approved" if answer.allow else "denied"
        finally:
            del self._waiting[approval_id]
            self._emit(ApprovalDecided(approval_id=approval_id, tool_calls=calls, content=verdict))
        if answer.allow and answer.scope == "session":
            self._standing[call.name] = answer
        return answer

    def answer(self, approval: Approval) -> None:
        waiting = self._waiting.get(approval.approval_id)
        if waiting is None or waiting.done():
            raise UsageError(f"No call is waiting for approval {approval.approval_id!r}.")
        waiting.set_result(approval)


class Consents:
    """The cloud models that one conversation may go to. Nothing here is ever stored."""

    def __init__(self, emit: Emit, *, can_ask: bool, flagged: str = "") -> None:
        """`flagged` is the model that the user allowed on this command line."""
        self._emit = emit
        self._can_ask = can_ask
        self._flagged = flagged
        self._given: set[tuple[str, str]] = set()
        self._waiting: dict[str, asyncio.Future[bool]] = {}

    async def require(self, model: str, destination: str) -> None:
        is_flagged = self._flagged in (model, model.partition(":")[2])
        if is_flagged or (model, destination) in self._given:
            return
        if not self._can_ask:
            raise ModelError(
                f"{model} runs at {destination}, and nothing is sent there without your consent."
                f" `ask` and `chat` take it as --model {model} --allow-cloud."
            )
        if not await self._ask(model, destination):
            raise ModelError(f"Nothing was sent to {model}. `/model list` shows the local models.")
        self._given.add((model, destination))

    def answer(self, consent: Consent) -> None:
        waiting = self._waiting.get(consent.consent_id)
        if waiting is None or waiting.done():
            raise UsageError(f"No model is waiting for consent {consent.consent_id!r}.")
        waiting.set_result(consent.allow)

    async def _ask(self, model: str, destination: str) -> bool:
        consent_id = secrets.token_hex(4)
        waiting = self._waiting[consent_id] = asyncio.Future[bool]()
        verdict: Verdict = "expired"
        try:
            self._emit(ConsentRequested(consent_id=consent_id, name=model, destination=destination))
            await asyncio.sleep(0)  # A terminal answers at once, and its Ctrl-C must still cancel.
            verdict = "approved" if await waiting else "denied"
        finally:
            del self._waiting[consent_id]
            self._emit(ConsentDecided(consent_id=consent_id, content=verdict))
        return verdict == "approved"
