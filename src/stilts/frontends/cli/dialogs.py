"""What the person at the terminal is asked, and what their line of reply means."""

import os
import signal
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from stilts.core.commands import Answer, Approval, Command, Consent
from stilts.core.events import ApprovalRequested, ConsentRequested, Event, QuestionAsked, Scope
from stilts.core.tool import Effect
from stilts.frontends.cli.terminal import Status, plain

_NO_TERMINAL = "It needs approval, and there is no terminal to ask on (see --approve)."
_YES = ("y", "yes")
_SCOPES: dict[Scope, tuple[str, tuple[str, ...]]] = {
    "once": ("[y]es", _YES),
    "session": ("[a]lways in this session", ("a", "always")),
    "always": ("[r]emember for good", ("r", "remember")),
}


@dataclass(frozen=True)
class Dialog:
    key: str
    """The id that its request and its decision share."""
    lines: list[tuple[str, str | None]]
    """Each with its colour."""
    prompt: str
    read: Callable[[str], "Command | Dialog"]
    unattended: Command
    """The reply when nobody can give one."""

    def show(self, status: Status) -> None:
        for text, colour in self.lines:
            status.line(text, colour)


def diff_colour(line: str) -> str | None:
    return {"+": "green", "-": "red"}.get(line[:1])


def dialog_for(event: Event) -> Dialog | None:
    match event:
        case ApprovalRequested():
            return _approval(event)
        case ConsentRequested():
            return _consent(event)
        case QuestionAsked():
            return _question(event)
    return None


def put_and_wait(dialog: Dialog, status: Status) -> Command:
    if not status.on_terminal:
        return dialog.unattended
    dialog.show(status)
    print(plain(dialog.prompt), end="", file=sys.stderr, flush=True)
    try:
        reply = dialog.read(_read_line().strip())
    except OSError:
        return dialog.unattended
    return put_and_wait(reply, status) if isinstance(reply, Dialog) else reply


def _approval(request: ApprovalRequested) -> Dialog:
    key, name = request.approval_id, request.tool_calls[0].function.name
    refusal = Approval(approval_id=key, allow=False, reason=_NO_TERMINAL)

    def allow(scope: Scope) -> Approval:
        return Approval(approval_id=key, allow=True, scope=scope)

    def confirm(line: str) -> Approval:
        return allow("session" if line.lower() in _YES else "once")

    def read(line: str) -> Command | Dialog:
        scope = next((each for each, (_, words) in _SCOPES.items() if line.lower() in words), None)
        if not scope:
            said = "no." if line.lower() in ("", "n", "no") else f"no: {line}"
            return Approval(approval_id=key, allow=False, reason=f"The user said {said}")
        acts = request.effect in (Effect.WRITE, Effect.EXECUTE)
        if scope != "once" and "session" in request.scopes and acts:
            sure = f"Let {name} run unattended? [y]es, or [N]o, just this once: "
            return Dialog(key, [], sure, confirm, refusal)
        return allow(scope)

    asker = f" for {request.agent}" if request.agent else ""
    lines: list[tuple[str, str | None]] = [
        (f"Allow {name}{asker}? {request.reason}", "yellow"),
        (f"  {request.intent}", "cyan"),
        *((f"  {line}", diff_colour(line)) for line in request.preview.rstrip("\n").split("\n")),
        *[(request.review, None)] * bool(request.review),
    ]
    offered = ", ".join(_SCOPES[scope][0] for scope in request.scopes)
    return Dialog(key, lines, f"{offered}, [N]o, or what to do instead: ", read, refusal)


def _consent(request: ConsentRequested) -> Dialog:
    warning = (
        f"{request.name} runs at {request.destination}. This conversation would be sent there,"
        " with every file and output that the model reads."
    )

    def read(line: str) -> Command:
        return Consent(consent_id=request.consent_id, allow=line.lower() in _YES)

    prompt = "Allow it for this conversation? [y]es or [N]o: "
    return Dialog(request.consent_id, [(warning, "yellow")], prompt, read, read(""))


def _question(asked: QuestionAsked) -> Dialog:
    numbered = {} if asked.confirms else {str(n): each for n, each in enumerate(asked.options, 1)}

    def read(line: str) -> Command:
        return Answer(question_id=asked.question_id, text=numbered.get(line, line))

    lines: list[tuple[str, str | None]] = [
        (asked.content if asked.confirms else f"The model asks: {asked.content}", "yellow"),
        *((f"  {number}. {option}", "cyan") for number, option in numbered.items()),
    ]
    prompt = "[y]es or [N]o: " if asked.confirms else "Your answer: "
    return Dialog(asked.question_id, lines, prompt, read, read(""))


def _read_line() -> str:
    """A line from the keyboard, even when stdin is a pipe. Ctrl-C ends the wait and the run."""
    cancel_run = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        if sys.stdin and sys.stdin.isatty():
            return sys.stdin.readline()
        with Path("CONIN$" if os.name == "nt" else "/dev/tty").open() as keyboard:
            return keyboard.readline()
    except UnicodeDecodeError:
        return ""
    except KeyboardInterrupt:
        print(file=sys.stderr)
    finally:
        signal.signal(signal.SIGINT, cancel_run)
    signal.raise_signal(signal.SIGINT)
    return ""
