"""Everything that a front end can learn. docs/events.md describes the wire form."""

import json
from collections.abc import Callable, Iterable
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from stilts.core.messages import Message, ToolCall
from stilts.core.model import Usage
from stilts.core.tool import Effect

RunStatus = Literal["done", "denied", "canceled", "failed"]
ToolStatus = Literal["running", "done", "failed", "denied", "disabled", "skipped"]
CompactionTrigger = Literal["pressure", "overflow", "manual"]
Location = Literal["local", "cloud", "remote"]
Verdict = Literal["approved", "denied", "expired"]
Scope = Literal["once", "session", "always"]
ApprovalMode = Literal["auto", "ask", "all"]
Risk = Literal["low", "medium", "high", "critical"]

MissReason = Literal[
    "model_changed",
    "tools_changed",
    "system_changed",
    "history_rewritten",
    "thinking_changed",
    "server_restarted",
    "displaced",
    "template",
    "cannot_rewind",
    "restore_unused",
]


class Wire(BaseModel):
    """A value that travels as JSON with camelCase keys."""

    model_config = ConfigDict(
        frozen=True, defer_build=True, alias_generator=to_camel, validate_by_name=True
    )


class Event(Wire):
    """The session fills in these common fields as it publishes an event."""

    type: str
    seq: int = 0
    run_id: str = ""
    chat_id: str = ""
    model: str = ""
    agent: str = ""
    """The child agent that it comes from, if any."""

    def to_json(self) -> str:
        """One ASCII line, without its empty fields."""
        fields = self.model_dump(mode="json", by_alias=True)
        return json.dumps({k: v for k, v in fields.items() if v not in (None, "", [], {})})


Emit = Callable[[Event], None]


class WireSkill(Wire):
    name: str
    description: str


class SessionOpened(Event):
    type: Literal["session_opened"] = "session_opened"
    name: str = ""
    working_dir: str
    skills: list[WireSkill] = Field(default_factory=list)
    messages: list[dict[str, Any]] = Field(default_factory=list)


class SessionAssigned(Event):
    type: Literal["session_assigned"] = "session_assigned"
    name: str = ""


class RunStarted(Event):
    """`content` is the prompt, for those who watch a session that another client drives."""

    type: Literal["run_started"] = "run_started"
    content: str


class MessageDelta(Event):
    type: Literal["message_delta"] = "message_delta"
    content: str


class MessageRetracted(Event):
    """`content`, the end of the streamed text, turned out not to be part of the answer."""

    type: Literal["message_retracted"] = "message_retracted"
    content: str


class ThinkingStreamed(Event):
    type: Literal["thinking_delta"] = "thinking_delta"
    thinking: str


class WireFunction(Wire):
    index: int
    name: str
    arguments: dict[str, Any]


class WireCall(Wire):
    id: str
    function: WireFunction


def wire_calls(*calls: ToolCall) -> list[WireCall]:
    return [
        WireCall(
            id=call.id, function=WireFunction(index=i, name=call.name, arguments=call.arguments)
        )
        for i, call in enumerate(calls)
    ]


def wire_messages(messages: Iterable[Message]) -> list[dict[str, Any]]:
    return [_wire_message(message) for message in messages]


def _wire_message(message: Message) -> dict[str, Any]:
    optional = {
        "thinking": message.thinking,
        "tool_calls": [call.model_dump() for call in wire_calls(*message.calls)],
        "tool_call_id": message.call_id,
        "from_harness": message.from_harness,
    }
    present = {key: value for key, value in optional.items() if value}
    return {"role": message.role, "content": message.text, **present}


class ToolCallDetected(Event):
    type: Literal["tool_call_detected"] = "tool_call_detected"
    tool_calls: list[WireCall]


class ToolEvent(Event):
    tool_call_id: str
    tool_name: str
    args: dict[str, Any]
    working_dir: str
    tool_status: ToolStatus = "running"


class ToolStarted(ToolEvent):
    type: Literal["tool_started"] = "tool_started"


class ToolFinished(ToolEvent):
    type: Literal["tool_finished"] = "tool_finished"
    content: str = ""
    error: str = ""
    details: dict[str, Any] | None = None


class ApprovalRequested(Event):
    type: Literal["approval_requested"] = "approval_requested"
    approval_id: str
    tool_calls: list[WireCall]
    reason: str
    intent: str = ""
    """What the call would do, in a line that code wrote."""
    preview: str = ""
    effect: Effect = Effect.EXECUTE
    scopes: tuple[Scope, ...] = ("once",)
    """For how long it can be allowed, narrowest first."""
    review: str = ""
    """Why the reviewer left it to a person."""


class ApprovalDecided(Event):
    type: Literal["approval_decided"] = "approval_decided"
    approval_id: str
    tool_calls: list[WireCall]
    content: Verdict


class WireReview(Wire):
    model: str
    outcome: Literal["allow", "deny", "failed"]
    risk: Risk | Literal["unknown"] = "unknown"
    rationale: str
    duration_ms: int = 0
    calls: list[WireCall] = Field(default_factory=list)

    def __str__(self) -> str:
        seconds = self.duration_ms / 1000
        return f"Review: {self.outcome}, {self.risk} risk, {seconds:.1f} s. {self.rationale}"


class ApprovalReviewed(Event):
    type: Literal["approval_reviewed"] = "approval_reviewed"
    review: WireReview


class ModeChanged(Event):
    type: Literal["mode_changed"] = "mode_changed"
    approve: ApprovalMode
    planning: bool


class QuestionAsked(Event):
    """From the model's `ask_user`, or from Stilts itself if it `confirms` a change of settings."""

    type: Literal["question_asked"] = "question_asked"
    question_id: str
    content: str
    options: tuple[str, ...] = ()
    confirms: bool = False


class QuestionAnswered(Event):
    type: Literal["question_answered"] = "question_answered"
    question_id: str
    content: str = ""


class Steered(Event):
    """The model has now been given these words of the user's."""

    type: Literal["steered"] = "steered"
    content: str


class PlanUpdated(Event):
    type: Literal["plan_updated"] = "plan_updated"
    content: str


class AgentStarted(Event):
    """`content` is the child's task."""

    type: Literal["agent_started"] = "agent_started"
    content: str
    profile: str = ""


class AgentFinished(Event):
    type: Literal["agent_finished"] = "agent_finished"
    status: RunStatus
    content: str


class ConsentRequested(Event):
    """May this conversation go to the model `name` at `destination`? No approval answers it."""

    type: Literal["consent_requested"] = "consent_requested"
    consent_id: str
    name: str
    destination: str


class ConsentDecided(Event):
    type: Literal["consent_decided"] = "consent_decided"
    consent_id: str
    content: Verdict


def settled_by(event: Event) -> str:
    """The id of the approval, consent or question that this event ends, if it ends one."""
    match event:
        case (
            ApprovalDecided(approval_id=key)
            | ConsentDecided(consent_id=key)
            | QuestionAnswered(question_id=key)
        ):
            return key
    return ""


class ModelEntry(Wire):
    """A row of the inventory. A figure that is not known is 0."""

    name: str
    """With `url`, what selects it."""
    server: Literal["embedded", "ollama", "llama", "openai", "plugin"]
    url: str = ""
    location: Location = "local"
    destination: str = ""
    """The host that prompts go to, unless the model is local."""
    capabilities: tuple[str, ...] = ()
    architecture: str = ""
    parameters: int = 0
    quant: str = ""
    size: int = 0
    context_window: int = 0
    path: str = ""
    running: bool = False
    memory: int = 0
    """The bytes that it takes while it is running."""
    manual_only: bool = False
    unavailable: str = ""
    """Why it cannot be selected."""


class ModelsListed(Event):
    type: Literal["models_listed"] = "models_listed"
    models: list[ModelEntry]
    problems: list[str] = Field(default_factory=list)
    suggested: list[str] = Field(default_factory=list)
    pinned: str = ""


class ModelSelected(Event):
    """The conversation now goes to `model`."""

    type: Literal["model_selected"] = "model_selected"
    location: Location
    destination: str = ""
    context_window: int
    routed: bool = False


class Inspected(Event):
    type: Literal["inspect"] = "inspect"
    system: str
    tools: list[dict[str, Any]]
    messages: list[dict[str, Any]]


class PrefillProgress(Event):
    type: Literal["prefill_progress"] = "prefill_progress"
    total: int
    cached: int
    processed: int


class CacheMiss(Event):
    """The server has to read again what it had read. `content` is the reason in words."""

    type: Literal["cache_miss"] = "cache_miss"
    reason: MissReason
    content: str
    cached: int
    total: int


class CompactionStarted(Event):
    type: Literal["compaction_started"] = "compaction_started"
    compaction_trigger: CompactionTrigger
    tokens: int


class CompactionProgress(Event):
    type: Literal["compaction_progress"] = "compaction_progress"
    content: str


class CompactionSkipped(Event):
    type: Literal["compaction_skipped"] = "compaction_skipped"
    compaction_trigger: CompactionTrigger
    content: str


class Compacted(Event):
    """`content` is what the model is told in place of the messages that were dropped."""

    type: Literal["compacted"] = "compacted"
    compaction_trigger: CompactionTrigger
    tokens: int
    content: str
    messages: list[dict[str, Any]]


class CommandFinished(Event):
    """Ends every slash command. Only a front end can leave or change session, so `then` asks it."""

    type: Literal["command_finished"] = "command_finished"
    status: RunStatus = "done"
    content: str = ""
    then: Literal["", "exit", "resume"] = ""
    resume_id: str = ""


class BackgroundTasks(Event):
    """A command in the background has started or ended. `content` lists them all."""

    type: Literal["background_tasks"] = "background_tasks"
    content: str


class Progress(Event):
    """A slow job outside the model, such as a download. `total` is 0 when unknown."""

    type: Literal["progress"] = "progress"
    content: str
    done: int = 0
    total: int = 0
    unit: Literal["bytes", "items"] = "items"


class Notice(Event):
    """One line that the user should see, and that is not part of the answer."""

    type: Literal["notice"] = "notice"
    content: str


class Failure(Event):
    type: Literal["error"] = "error"
    error: str


class WireUsage(Wire):
    prompt_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0

    @classmethod
    def of(cls, usage: Usage) -> "WireUsage":
        return cls(**vars(usage))


class RunFinished(Event):
    """Ends every run. Sources, changes and checks come from the record, not from the model."""

    type: Literal["run_finished"] = "run_finished"
    status: RunStatus
    usage: WireUsage
    content: str = ""
    sources: list[str] = Field(default_factory=list)
    changed: list[str] = Field(default_factory=list)
    checks: list[str] = Field(default_factory=list)
