"""Drawing a session's events: the answer on stdout, and everything else on stderr."""

import json
import textwrap
from collections.abc import Callable

import click

from stilts.core import events
from stilts.core.commands import Command
from stilts.frontends.cli.dialogs import Dialog, dialog_for, diff_colour, put_and_wait
from stilts.frontends.cli.terminal import Status, plain

_DIFF_LINES = 40
_CALL_CHARS = 100


class Display:
    """An event sink. With `as_json`, stdout gets the events themselves."""

    def __init__(self, status: Status, *, as_json: bool) -> None:
        self.send: Callable[[Command], None] | None = None
        """Where answers to approvals go, once the session is open."""
        self._status = status
        self._as_json = as_json
        self._draft = ""

    def __call__(self, event: events.Event) -> None:
        if self._as_json:
            click.echo(event.to_json())
        if dialog := dialog_for(event):
            self.put(dialog)
        elif isinstance(event, events.Failure):
            self._status.line(f"Error: {event.error}", "red")
        elif not self._as_json:
            self._draw(event)

    def put(self, dialog: Dialog) -> None:
        if self.send:
            self.send(put_and_wait(dialog, self._status))

    def _draw(self, event: events.Event) -> None:
        match event:
            case events.MessageDelta(content=text) | events.ThinkingStreamed(thinking=text):
                self._draft += text
                if self._status.on_terminal:
                    self._status.passing(self._draft)
            case events.PrefillProgress():
                self._draft = ""
                self._status.passing(
                    f"Reading the prompt: {event.processed:,} of {event.total:,} tokens"
                    f" ({event.cached:,} cached)"
                )
            case events.CommandFinished():
                self._draw_command(event)
            case events.MessageRetracted():
                self._draft = ""
            case events.ToolStarted():
                self._draft = ""
                self._status.line(f"{event.agent}> {_describe_call(event)}")
            case events.ToolFinished():
                self._draw_result(event)
            case events.RunFinished():
                self._draft = ""
                self._draw_ending(event)
            case _ if remark := _remark(event):
                self._status.line(remark)
            case _:
                self._status.show(event)

    def _draw_result(self, event: events.ToolFinished) -> None:
        if event.error:
            self._status.line(f"  {event.tool_name} {event.tool_status}: {event.error}", "yellow")
        lines = (event.details or {}).get("diff", "").removesuffix("\n").split("\n")
        for line in filter(None, lines[:_DIFF_LINES]):
            self._status.line(f"  {line}", diff_colour(line))
        if len(lines) > _DIFF_LINES:
            self._status.line(f"  ({len(lines) - _DIFF_LINES} more lines)")

    def _draw_command(self, event: events.CommandFinished) -> None:
        self._status.clear()
        if event.content and event.status == "done":
            click.echo(plain(event.content))
        elif event.content:
            self._status.line(f"Error: {event.content}", "red")

    def _draw_ending(self, event: events.RunFinished) -> None:
        self._status.clear()
        if event.content:
            click.echo(plain(event.content))
        if event.sources:
            click.echo(plain("Sources: " + ", ".join(event.sources).replace("\n", " ")))
        if event.changed:
            self._status.line(f"Changed: {', '.join(event.changed)} (`stilts undo` restores)")
        for check in event.checks:
            self._status.line(f"Check: {check}")


def _remark(event: events.Event) -> str:
    match event:
        case events.CacheMiss():
            return f"Cache miss: {event.content} ({event.cached:,} of {event.total:,} tokens kept)"
        case events.CompactionStarted(tokens=tokens):
            return f"Compacting the conversation, now {tokens:,} tokens."
        case events.ApprovalReviewed(review=review):
            return f"  {review}"
        case events.Steered(content=text):
            return f"The model has heard: {text}"
        case events.AgentFinished(status=status):
            return f"{event.agent}: {status}"
        case events.BackgroundTasks(content=text):
            return text
    return ""


def _describe_call(event: events.ToolStarted) -> str:
    arguments = " ".join(
        value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for value in event.args.values()
    )
    return textwrap.shorten(
        f"{event.tool_name} {arguments[:1000]}", _CALL_CHARS, placeholder=" ..."
    )
