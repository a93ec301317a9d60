"""Options that several commands share."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import fields
from os.path import lexists
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from stilts.agent.session import Session
    from stilts.app.hub import Hub
    from stilts.app.wiring import Launch
    from stilts.core.events import Emit

Function = TypeVar("Function", bound=Callable[..., Any])

_KEYS = {"review_model": "permissions.review_model"}
"""Options whose setting is in a table."""


def _one_of(*values: str) -> click.Choice[str]:
    return click.Choice(values, case_sensitive=False)


def _from_here(_context: object, _option: object, paths: tuple[str, ...]) -> tuple[str, ...]:
    """A path that leads nowhere from here is left to be looked for in the workspace."""
    return tuple(str(Path(path).absolute()) if lexists(path) else path for path in paths)


directory_option = click.option(
    "-C",
    "directory",
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="Work in this folder.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
model_option = click.option(
    "--model",
    "-m",
    metavar="REF",
    help="PATH.gguf, hf:OWNER/REPO[:QUANT], ollama:NAME, llama:NAME, openai:NAME, an installed"
    " model's name, or auto.",
)
url_option = click.option(
    "--url", metavar="URL", help="The server, for ollama:, llama: and openai:."
)
cloud_option = click.option(
    "--allow-cloud", is_flag=True, help="Consent to the cloud model that --model names."
)

_SESSION_OPTIONS = (
    model_option,
    url_option,
    click.option("--guidance", type=_one_of("auto", "guided", "free"), help="Who steers."),
    click.option("--approve", type=_one_of("auto", "ask", "all"), help="What runs unasked."),
    click.option("--review-model", metavar="REF", help="The model that grades calls, or off."),
    click.option("--agent", metavar="NAME", help="Run as this profile of your settings."),
    click.option("--resume", is_flag=True, help="Go on with this folder's latest session."),
    click.option("--resume-id", metavar="ID", help="Go on with the session of this id or name."),
    click.option("--name", metavar="TEXT", help="Name the session."),
    click.option(
        "--system",
        metavar="TEXT",
        help="A system prompt, or a preset: assistant, agent, complex or academic.",
    ),
    click.option(
        "--think",
        type=_one_of("auto", "on", "off", "low", "medium", "high", "max"),
        help="Whether and how hard the model thinks.",
    ),
    click.option("--context-window", type=int, metavar="TOKENS", help="The window to load."),
    click.option("--no-tools", is_flag=True, help="Only talk: read and change nothing."),
    click.option(
        "--attach",
        metavar="FILE",
        multiple=True,
        callback=_from_here,
        help="Ask about this file. Repeatable.",
    ),
    directory_option,
    click.option("--json", "as_json", is_flag=True, help="Print events, one JSON object a line."),
)


def session_options(command: Function) -> Function:
    for option in reversed(_SESSION_OPTIONS):
        command = option(command)
    return command


def session_from(options: dict[str, Any], sink: "Emit") -> "AbstractAsyncContextManager[Session]":
    """Open the session that the shared options describe."""
    from stilts.app.wiring import open_session

    launch, flags = _launch_and_flags(options)
    return open_session(launch, sink, **flags)


def hub_from(options: dict[str, Any]) -> "Hub":
    """A hub whose sessions start as the shared options describe."""
    from stilts.app.hub import Hub

    return Hub(*_launch_and_flags(options))


def _launch_and_flags(options: dict[str, Any]) -> "tuple[Launch, dict[str, Any]]":
    from stilts.app.wiring import Launch

    for_launch = {field.name for field in fields(Launch)} & options.keys()
    launch = Launch(**{name: options[name] for name in for_launch})
    return launch, {_KEYS.get(k, k): v for k, v in options.items() if k not in for_launch}
