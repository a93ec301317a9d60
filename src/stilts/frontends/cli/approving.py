"""Asking the person at the terminal whether a call may run, or a cloud model be used."""

import os
import signal
import sys
from pathlib import Path

import click

from stilts.core.commands import Approval, Command, Consent
from stilts.core.events import ApprovalRequested, ConsentRequested
from stilts.frontends.cli.terminal import Status, plain

_NO_TERMINAL = "It needs approval, and there is no terminal to ask on (see --approve)."


def diff_colour(line: str) -> str | None:
    return {"+": "green", "-": "red"}.get(line[:1])


def ask_for_approval(request: ApprovalRequested, status: Status) -> Command:
    refusal = Approval(approval_id=request.approval_id, allow=False, reason=_NO_TERMINAL)
    if not status.on_terminal:
        return refusal
    name = request.tool_calls[0].function.name
    status.line(f"Allow {name}? {request.reason}", "yellow")
    for line in request.preview.removesuffix("\n").split("\n"):
        click.secho(plain(f"  {line}"), err=True, fg=diff_colour(line))
    click.echo(f"[y]es, [a]lways for {name} in this session, or [N]o: ", err=True, nl=False)
    try:
        word = _read_line().strip().lower()
    except OSError:
        return refusal
    allow = word in ("y", "yes", "a", "always")
    return Approval(
        approval_id=request.approval_id,
        allow=allow,
        reason="" if allow else "The user said no.",
        scope="session" if word in ("a", "always") else "once",
    )


def ask_for_consent(request: ConsentRequested, status: Status) -> Command:
    status.line(
        f"{request.name} runs at {request.destination}. This conversation would be sent there,"
        " with every file and output that the model reads.",
        "yellow",
    )
    click.echo("Allow it for this conversation? [y]es or [N]o: ", err=True, nl=False)
    try:
        word = _read_line().strip().lower()
    except OSError:
        word = ""
    return Consent(consent_id=request.consent_id, allow=word in ("y", "yes"))


def _read_line() -> str:
    """A line from the keyboard, even when stdin is a pipe. Ctrl-C ends the wait and the run."""
    cancel_run = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        if sys.stdin.isatty():
            return sys.stdin.readline()
        with Path("CONIN$" if os.name == "nt" else "/dev/tty").open() as keyboard:
            return keyboard.readline()
    except KeyboardInterrupt:
        click.echo(err=True)
    finally:
        signal.signal(signal.SIGINT, cancel_run)
    signal.raise_signal(signal.SIGINT)
    return ""
