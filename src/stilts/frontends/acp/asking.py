"""Putting approvals, consents and questions to the person at the editor."""

from dataclasses import dataclass

from acp import schema

from stilts.app.feed import Request, reply_to
from stilts.core import commands, events
from stilts.frontends.acp.updates import new_id

_ALLOWING: dict[events.Scope, str] = {
    "once": "Allow",
    "session": "Allow unasked for this session",
    "always": "Allow, and remember it",
}
_KINDS: dict[str, schema.PermissionOptionKind] = {
    "session": "allow_always",
    "always": "allow_always",
    "reject": "reject_once",
}


@dataclass(frozen=True)
class Choice:
    key: str
    name: str
    reply: commands.Command

    @property
    def option(self) -> schema.PermissionOption:
        kind = _KINDS.get(self.key, "allow_once")
        return schema.PermissionOption(option_id=self.key, name=self.name, kind=kind)


def offers_for(request: Request) -> list[Choice]:
    """Beside the refusal. A question without options has none."""
    match request:
        case events.ApprovalRequested():
            return [
                Choice(scope, _ALLOWING[scope], reply_to(request, allow=True, scope=scope))
                for scope in request.scopes
            ]
        case events.QuestionAsked(confirms=False, question_id=key):
            return [
                Choice(str(number), text, commands.Answer(question_id=key, text=text))
                for number, text in enumerate(request.options, 1)
            ]
    return [Choice("once", "Allow", reply_to(request, allow=True))]


def refusal_of(request: Request) -> Choice:
    return Choice("reject", "Decline", reply_to(request, allow=False, reason="The user said no."))


def subject_of(request: events.ConsentRequested | events.QuestionAsked) -> schema.ToolCallUpdate:
    """The protocol asks only about tool calls, so this stands in for one."""
    if isinstance(request, events.ConsentRequested):
        title = f"Send this conversation and its files to {request.name} at {request.destination}?"
    else:
        title = request.content if request.confirms else f"The model asks: {request.content}"
    return schema.ToolCallUpdate(tool_call_id=new_id(), title=title, kind="other")
