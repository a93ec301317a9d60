"""What a card offers for each request. A reply means what it does in `stilts chat`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from stilts.core.commands import Command
from stilts.core.events import ApprovalRequested, ConsentRequested, Event, QuestionAsked, Scope
from stilts.frontends.cli.dialogs import Dialog, dialog_for
from stilts.frontends.tui.drawing.blocks import Block
from stilts.frontends.tui.drawing.text import without_header

_SCOPES: dict[Scope, tuple[str, str]] = {
    "once": ("y", "Yes"),
    "session": ("a", "Yes, always in this session"),
    "always": ("r", "Yes, and remember it for good"),
}


@dataclass(frozen=True)
class Request:
    key: str
    title: str
    body: list[Block]
    choices: Mapping[str, str]
    """By the key that picks each, which is also the reply. The cursor starts on `n`."""
    read: Callable[[str], "Command | Request"] = field(repr=False)
    typed: str = ""
    """What a typed reply is for, if one is taken."""
    stops_a_run: bool = False
    """Whether esc does. Otherwise it declines."""
    confirms: bool = False
    """It is about a change of permissions."""


def request_for(event: Event) -> Request | None:
    if not (dialog := dialog_for(event)):
        return None
    key, in_run = dialog.key, bool(event.run_id)
    read = _reader(dialog, event)
    match event:
        case ApprovalRequested():
            asker = f" for {event.agent}" if event.agent else ""
            title = f"Allow {event.tool_calls[0].function.name}{asker}?"
            preview = without_header(event.preview, event.intent).rstrip("\n")
            body = [
                *_paragraphs((event.intent, "bold"), (event.reason, ""), (event.review, "magenta")),
                Block(preview * (preview != event.intent), "cyan"),
            ]
            choices = dict(_SCOPES[scope] for scope in event.scopes) | {"n": "No"}
            return Request(key, title, body, choices, read, "No, and say what to do", in_run)
        case ConsentRequested():
            body = _paragraphs(
                (f"Model:       {event.name}\nDestination: {event.destination}", "bold"),
                ("It would be sent there with every file and output that the model reads.", ""),
            )
            choices = {"y": "Yes, for this conversation", "n": "No"}
            return Request(key, "Send this conversation to the cloud?", body, choices, read)
        case QuestionAsked(confirms=True):
            choices = {"y": "Yes", "n": "No"}
            body = _paragraphs((event.content, ""))
            return Request(key, "Are you sure?", body, choices, read, confirms=True)
        case QuestionAsked():
            choices = {str(n): option for n, option in enumerate(event.options, 1)}
            body = _paragraphs((event.content, "bold"))
            return Request(key, "The model asks", body, choices, read, "Type an answer", in_run)
    return None


def _reader(dialog: Dialog, event: Event) -> Callable[[str], Command | Request]:
    def read(reply: str) -> Command | Request:
        if not isinstance(meant := dialog.read(reply), Dialog):
            return meant
        question = _paragraphs(("".join(meant.prompt.partition("?")[:2]), "bold"))
        choices = {"y": "Yes, in this session", "n": "No, just this once"}
        confirm = _reader(meant, event)

        def read_again(reply: str) -> Command | Request:
            return confirm(reply) if reply else read("")  # Esc must not allow the call once.

        return Request(
            meant.key, "Are you sure?", question, choices, read_again, "", bool(event.run_id)
        )

    return read


def _paragraphs(*styled: tuple[str, str]) -> list[Block]:
    return [Block(text, style, spaced=False) for text, style in styled]
