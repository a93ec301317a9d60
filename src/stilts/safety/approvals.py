"""Asking a person: an event goes out, and a command answers it."""

import asyncio
import secrets
from collections.abc import Sequence
from typing import Generic, TypeVar

from stilts.core.commands import Answer, Approval, Consent
from stilts.core.errors import ModelError, UsageError
from stilts.core.events import (
    ApprovalDecided,
    ApprovalRequested,
    ConsentDecided,
    ConsentRequested,
    Emit,
    Event,
    QuestionAnswered,
    QuestionAsked,
    Verdict,
)

Reply = TypeVar("Reply")


def new_id() -> str:
    return secrets.token_hex(4)


class _Asker(Generic[Reply]):
    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._waiting: dict[str, asyncio.Future[Reply]] = {}

    async def _reply_to(self, key: str, request: Event) -> Reply:
        waiting = self._waiting[key] = asyncio.Future[Reply]()
        try:
            self._emit(request)
            await asyncio.sleep(0)  # A terminal answers at once, and its Ctrl-C must still cancel.
            return await waiting
        finally:
            del self._waiting[key]

    def _deliver(self, key: str, reply: Reply, otherwise: str) -> None:
        waiting = self._waiting.get(key)
        if waiting is None or waiting.done():
            raise UsageError(f"{otherwise} {key[:40]!r}.")
        waiting.set_result(reply)


class Approvals(_Asker[Approval]):
    async def ask(self, request: ApprovalRequested) -> Approval:
        key = request.approval_id
        verdict: Verdict = "expired"
        try:
            answer = await self._reply_to(key, request)
            verdict = "approved" if answer.allow else "denied"
        finally:
            calls, agent = request.tool_calls, request.agent
            self._emit(
                ApprovalDecided(approval_id=key, tool_calls=calls, content=verdict, agent=agent)
            )
        return answer

    def answer(self, approval: Approval) -> None:
        self._deliver(approval.approval_id, approval, "No call is waiting for approval")


class Questions(_Asker[str]):
    async def ask(self, text: str, options: Sequence[str] = (), *, confirms: bool = False) -> str:
        """The answer, which is empty if the person declined or there is none."""
        key, answer = new_id(), ""
        asked = QuestionAsked(
            question_id=key, content=text, options=tuple(options), confirms=confirms
        )
        try:
            return (answer := await self._reply_to(key, asked))
        finally:
            self._emit(QuestionAnswered(question_id=key, content=answer))

    async def confirm(self, text: str) -> bool:
        return (await self.ask(text, ("yes", "no"), confirms=True)).lower() in ("y", "yes")

    def answer(self, answer: Answer) -> None:
        self._deliver(answer.question_id, answer.text.strip(), "No question is waiting with the id")


class Consents(_Asker[bool]):
    """The cloud models that one conversation may go to. Nothing here is ever stored."""

    def __init__(self, emit: Emit, *, can_ask: bool, flagged: str = "") -> None:
        """`flagged` is the model that the user allowed on this command line."""
        super().__init__(emit)
        self._can_ask = can_ask
        self._flagged = flagged
        self._given: set[tuple[str, str]] = set()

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
        self._deliver(consent.consent_id, consent.allow, "No model is waiting for consent")

    async def _ask(self, model: str, destination: str) -> bool:
        key = new_id()
        request = ConsentRequested(consent_id=key, name=model, destination=destination)
        verdict: Verdict = "expired"
        try:
            verdict = "approved" if await self._reply_to(key, request) else "denied"
        finally:
            self._emit(ConsentDecided(consent_id=key, content=verdict))
        return verdict == "approved"
