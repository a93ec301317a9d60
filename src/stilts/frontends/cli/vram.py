"""`stilts vram`: whether a model fits in memory, and what would make it."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stilts.frontends.cli.options import Function, directory_option, json_option
from stilts.frontends.cli.terminal import plain

if TYPE_CHECKING:
    from stilts.runtime.subject import Subject

_SUBJECT_OPTIONS: tuple[Callable[[Any], Any], ...] = (
    click.argument("name", metavar="[MODEL]", default=""),
    click.option("--model", "-m", metavar="REF", help="The same as MODEL."),
    click.option("--context-window", type=int, metavar="TOKENS", help="The window to load."),
    click.option("--profile", metavar="NAME", help="In place of runtime.profile."),
    directory_option,
)


def subject_options(command: Function) -> Function:
    for option in reversed(_SUBJECT_OPTIONS):
        command = option(command)
    return command


def subject_from(options: dict[str, Any]) -> "Subject":
    from stilts.app.config import load_config
    from stilts.app.runtime import find_subject

    flags = {"context_window": options["context_window"], "runtime.profile": options["profile"]}
    loaded = load_config(options["directory"] or Path.cwd(), flags)
    if loaded.warning:
        click.secho(loaded.warning, err=True, fg="yellow")
    return find_subject(loaded.config, options["name"] or options["model"] or "")


@click.command()
@subject_options
@json_option
def vram(as_json: bool, **options: Any) -> None:
    """Estimate a model's memory, and propose settings that fit."""
    import json
    from dataclasses import asdict

    from stilts.runtime.planning.plan import plan

    found = plan(subject_from(options))
    click.echo(json.dumps(asdict(found)) if as_json else plain(str(found)))
