"""An approval is an event that a command answers."""

import asyncio
import secrets
from typing import Literal

from stilts.core.commands import Approval
from stilts.core.errors import UsageError
from stilts.core.events import ApprovalDecided, ApprovalRequested, Emit, wire_calls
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
        verdict: Literal["approved", "denied", "expired"] = "expired"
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
