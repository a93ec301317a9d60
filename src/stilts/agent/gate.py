"""Deciding whether a call runs: the rules, then a reviewer, then a person."""

import json
import textwrap
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path

from stilts.agent.inbox import Inbox
from stilts.core.events import (
    ApprovalMode,
    ApprovalRequested,
    ApprovalReviewed,
    ToolStatus,
    WireReview,
    wire_calls,
)
from stilts.core.messages import ToolCall
from stilts.core.tool import Effect
from stilts.safety.approvals import Approvals, new_id
from stilts.safety.permissions import Permissions, Rule
from stilts.safety.policy import Hold, Need, hold_on
from stilts.tools.context import ToolContext
from stilts.tools.tool import Action, Tool

_INTENT_CHARS = 120
_OVERTAKEN = "The reviewer allowed it, but you have said more since."
_PLANNING = "Nothing may change until the user accepts the plan. Only read, and write the plan."


@dataclass(frozen=True)
class Case:
    """All that a reviewer is shown."""

    folder: str
    request: str
    """The user's own words, and never a file's, a tool's or a model's."""
    call: ToolCall
    reason: str


@dataclass(frozen=True)
class Caller:
    request: str = ""
    is_user: bool = False
    """They typed the call, which is their approval."""
    agent: str = ""


@dataclass(frozen=True)
class Refusal:
    status: ToolStatus
    reason: str


Reviewer = Callable[[Case], Awaitable[WireReview | str]]
"""Gives a verdict, or the reason why there is no model to give one."""


@dataclass
class Gate:
    """A session's child agents share its gate, so they never have more than it has."""

    mode: ApprovalMode
    permissions: Permissions
    approvals: Approvals
    home: Path
    reviewer: Reviewer | None = None
    planning: bool = False
    standing: set[str] = field(default_factory=set)
    """Tools that were allowed for the session."""

    def rule(self, tool: Tool) -> Rule | None:
        granted: Rule | None = "runs" if tool.name in self.standing else None
        return self.permissions.rule(tool.name, *tool.aliases) or granted

    def has_consent(self, name: str) -> bool:
        return self.permissions.has_consent(name)

    def bars(self, tool: Tool, caller: Caller) -> Refusal | None:
        """What is settled before the call's arguments are looked at."""
        if self.rule(tool) == "off":
            return Refusal("disabled", f"The user has turned {tool.name} off.")
        if self.planning and not caller.is_user and tool.effect in (Effect.WRITE, Effect.EXECUTE):
            return Refusal("disabled", _PLANNING)
        return None

    async def refuses(
        self,
        tool: Tool,
        call: ToolCall,
        action: Action,
        context: ToolContext,
        caller: Caller,
        inbox: Inbox,
    ) -> Refusal | None:
        if caller.is_user:
            return None
        if self.planning and tool.effect is Effect.NETWORK and not action.consent:
            return Refusal("disabled", _PLANNING)  # Only the web tools are known to just read.
        need = self._need(tool, action, context.workspace.root)
        consented = bool(need.consent) and self.has_consent(need.consent)
        hold = hold_on(need, self.mode, self.rule(tool), context.sandbox, consented=consented)
        if not hold:
            return None
        case = Case(str(context.workspace.root), caller.request, call, hold.reason)
        settled = (self.mode, self.rule(tool), len(inbox.steering))
        review = await self.reviewer(case) if self.reviewer and hold.reviewable else ""
        if isinstance(review, WireReview):
            context.emit(ApprovalReviewed(review=review))
            if refusal := self.bars(tool, caller):
                return refusal
            is_current = settled == (self.mode, self.rule(tool), len(inbox.steering))
            if review.outcome == "allow" and is_current:
                return None
            if review.outcome == "deny":
                return Refusal("denied", f"Not allowed by the reviewer. {review.rationale}")
            review = _OVERTAKEN if review.outcome == "allow" else review.rationale
        request = ApprovalRequested(
            approval_id=new_id(),
            agent=caller.agent,
            tool_calls=wire_calls(call),
            reason=hold.reason,
            intent=_intent(tool, call, action, context),
            preview=action.preview,
            effect=Effect.EXECUTE if action.may_write else tool.effect,
            scopes=hold.scopes,
            review=review,
        )
        return await self._ask(request, hold, need)

    async def _ask(self, request: ApprovalRequested, hold: Hold, need: Need) -> Refusal | None:
        answer = await self.approvals.ask(request)
        if not answer.allow:
            return Refusal("denied", f"Not allowed. {answer.reason}".strip())
        scope = answer.scope if answer.scope in hold.scopes else hold.scopes[-1]
        if scope != "once" and need.consent:
            self.permissions.consent(need.consent, remember=scope == "always")
        elif scope != "once":
            self.standing.add(request.tool_calls[0].function.name)
        return None

    def _need(self, tool: Tool, action: Action, root: Path) -> Need:
        paths = action.paths or ()
        if any(path.is_relative_to(self.home.resolve()) for path in paths):
            return Need(tool.effect, "It changes the settings or state of Stilts.", insists=True)
        outside = ", ".join(str(path) for path in paths if not path.is_relative_to(root))
        concern = action.concern or (outside and f"It changes {outside}, outside the workspace.")
        return Need(tool.effect, concern, action.insists, action.consent)


def _intent(tool: Tool, call: ToolCall, action: Action, context: ToolContext) -> str:
    """From the call itself: a model's account of what it means to do could be false."""
    if action.paths and tool.effect is Effect.WRITE:
        lines = [line for line in action.preview.split("\n") if line[:4] not in ("+++ ", "--- ")]
        added, removed = (sum(line.startswith(mark) for line in lines) for mark in "+-")
        names = ", ".join(map(context.workspace.name, action.paths))
        text = f"Change {names}" + f" (+{added} -{removed})" * bool(added or removed)
    else:
        first = next(iter(call.arguments.values()), "")
        subject = first if isinstance(first, str) else json.dumps(first, ensure_ascii=False)
        text = f"{tool.name.replace('_', ' ').capitalize()}: {subject}".removesuffix(": ")
    return textwrap.shorten(text[: 10 * _INTENT_CHARS], _INTENT_CHARS, placeholder=" ...")
