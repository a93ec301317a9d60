"""From a session's events, and from its log, to the updates that an editor draws."""

import json
import re
import secrets
import textwrap
from collections.abc import Iterator
from typing import Any

from acp import schema

from stilts.agent.context.working_set import clip
from stilts.agent.setup import Setup
from stilts.app.chats.turns import Block, Turn, turns_of
from stilts.core import events
from stilts.core.errors import ToolError
from stilts.core.markdown import fenced
from stilts.core.tool import Effect
from stilts.frontends.acp.diffs import hunks_in

Update = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AgentPlanUpdate
    | schema.CurrentModeUpdate
    | schema.AvailableCommandsUpdate
    | schema.UsageUpdate
)

_KINDS: dict[Effect, schema.ToolKind] = {
    Effect.READ: "read",
    Effect.WRITE: "edit",
    Effect.EXECUTE: "execute",
    Effect.NETWORK: "fetch",
}
_TITLE_CHARS = 100
_REPLAYED_CHARS = 20_000
_STEP = re.compile(r"^- \[([ x])\] (.+)", re.MULTILINE)
_WITHDRAWN = "(The text above is withdrawn.)"


class Updates:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._root = setup.toolbox.context.workspace.root
        self._open_calls: dict[tuple[str, str], str] = {}
        """A model may use a call's id again, and the protocol may not."""
        self._streamed = ""
        self._is_in_paragraph = False
        self._download = ""

    def of(self, event: events.Event) -> list[Update]:
        match event:
            case events.MessageDelta(content=text):
                self._streamed += text
                self._is_in_paragraph = True
                return [schema.AgentMessageChunk(content=_text(text))]
            case events.ThinkingStreamed(thinking=text):
                return [schema.AgentThoughtChunk(content=_text(text))]
            case events.ToolStarted():
                return [self._start(event)]
            case events.ToolFinished():
                return [*self._finish(event)]
            case events.PlanUpdated(content=text):
                return [_plan(text)]
            case events.ModeChanged(approve=approve, planning=planning):
                return [schema.CurrentModeUpdate(current_mode_id="plan" if planning else approve)]
            case events.RunFinished():
                return [*self._ending(event)]
        return [self.remark(text)] if (text := self._remark_on(event)) else []

    def remark(self, text: str) -> schema.AgentMessageChunk:
        """A paragraph of Stilts's own."""
        gap, self._is_in_paragraph = "\n\n" * self._is_in_paragraph, False
        return schema.AgentMessageChunk(content=_text(f"{gap}{text}\n\n"))

    def replay(self) -> Iterator[Update]:
        """The conversation since it was last cleared, and the plan."""
        log = self._setup.log
        for turn in turns_of(log):
            if turn.prompt:
                yield schema.UserMessageChunk(content=_text(turn.prompt))
            for block in turn.blocks:
                yield from self._replayed(block)
            yield from self._record(turn)
            if turn.error:
                yield self.remark(turn.error)
            self._is_in_paragraph = False
        if log.plan.text:
            yield _plan(log.plan.text)

    def permission(self, request: events.ApprovalRequested) -> schema.ToolCallUpdate:
        call = request.tool_calls[0]
        why = "\n".join(filter(None, (request.reason, request.review)))
        shown = self._diffs(request.preview) if request.effect is Effect.WRITE else {}
        content = shown.get("content") or [_content(fenced(request.preview))]
        return schema.ToolCallUpdate(
            tool_call_id=self._open_calls.get((request.agent, call.id)) or new_id(),
            title=request.intent,
            kind=_KINDS[request.effect],
            status="pending",
            content=[_content(why), *content],
            locations=shown.get("locations"),
            raw_input=call.function.arguments,
        )

    def _replayed(self, block: Block) -> Iterator[Update]:
        match block.kind:
            case "text":
                self._is_in_paragraph = True
                yield schema.AgentMessageChunk(content=_text(block.text))
            case "thinking":
                yield schema.AgentThoughtChunk(content=_text(block.text))
            case "call":
                yield from self._finish(
                    events.ToolFinished(
                        tool_call_id="",
                        tool_name=block.tool,
                        args=block.arguments,
                        working_dir=str(self._root),
                        tool_status=block.status,
                        content=clip(block.text, _REPLAYED_CHARS),
                    )
                )

    def _record(self, end: events.RunFinished | Turn) -> Iterator[Update]:
        record = {"Sources": end.sources, "Changed": end.changed, "Checks": end.checks}
        if facts := [
            f"{label}: `{'`, `'.join(items)}`" for label, items in record.items() if items
        ]:
            yield self.remark("\n\n".join(facts))

    def _start(self, event: events.ToolEvent) -> schema.ToolCallStart:
        self._open_calls[event.agent, event.tool_call_id] = call_id = new_id()
        self._is_in_paragraph = False
        path = event.args.get("path")
        places = [schema.ToolCallLocation(path=str(self._root / str(path)))] if path else None
        return schema.ToolCallStart(
            tool_call_id=call_id,
            title=_title(event),
            kind=self._kind(event.tool_name),
            status="in_progress",
            locations=places,
            raw_input=event.args,
        )

    def _finish(self, event: events.ToolFinished) -> Iterator[Update]:
        if (key := (event.agent, event.tool_call_id)) not in self._open_calls:
            yield self._start(event)
        is_done = event.tool_status == "done"
        is_edit = is_done and self._kind(event.tool_name) == "edit"
        diff = str((event.details or {}).get("diff", event.content)) if is_edit else ""
        yield schema.ToolCallProgress(
            tool_call_id=self._open_calls.pop(key),
            status="completed" if is_done else "failed",
            **self._diffs(diff) or {"content": [_content(fenced(event.content))]},
        )

    def _diffs(self, diff: str) -> dict[str, Any]:
        hunks = list(hunks_in(diff, self._root))
        content = [
            schema.FileEditToolCallContent(path=str(h.path), old_text=h.old, new_text=h.new)
            for h in hunks
        ]
        places = [schema.ToolCallLocation(path=str(h.path), line=h.line) for h in hunks]
        return {"content": content, "locations": places} if hunks else {}

    def _kind(self, name: str) -> schema.ToolKind:
        try:
            return _KINDS[self._setup.toolbox.catalog.find(name).effect]
        except ToolError:
            return "other"

    def _ending(self, event: events.RunFinished) -> Iterator[Update]:
        if event.content.strip() not in self._streamed:
            yield self.remark(event.content)
        yield from self._record(event)
        self._streamed, self._is_in_paragraph = "", False
        if (window := self._setup.window).used:
            yield schema.UsageUpdate(used=window.used, size=window.size)

    def _remark_on(self, event: events.Event) -> str:
        match event:
            case events.Notice(content=text):
                return text
            case events.MessageRetracted(content=text) if text.strip():
                self._streamed = ""
                return _WITHDRAWN
            case events.CommandFinished(then="exit" | "resume"):
                return "Use the editor to close or open a thread."
            case events.CommandFinished(content=text):
                return fenced(text) if "\n" in text else text
            case events.Progress(content=text, unit="bytes") if text != self._download:
                self._download = text
                return text
        return ""


def new_id() -> str:
    return secrets.token_hex(6)


def _title(event: events.ToolEvent) -> str:
    first = next(iter(event.args.values()), "")
    subject = first if isinstance(first, str) else json.dumps(first, ensure_ascii=False)
    title = f"{event.agent}: " * bool(event.agent) + f"{event.tool_name} {subject[:1000]}"
    return textwrap.shorten(title, _TITLE_CHARS, placeholder=" ...")


def _plan(text: str) -> schema.AgentPlanUpdate:
    entries = [
        schema.PlanEntry(
            content=step, priority="medium", status="pending" if box == " " else "completed"
        )
        for box, step in _STEP.findall(text)
    ]
    return schema.AgentPlanUpdate(entries=entries)


def _text(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=text)


def _content(text: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(content=_text(text))
