"""`stilts models`: the model files on this machine."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stilts.frontends.cli.options import json_option, url_option

if TYPE_CHECKING:
    from stilts.runtime.library import InstalledModel, Library
    from stilts.runtime.settings import RuntimeSettings


@click.group()
def models() -> None:
    """Download, inspect, measure and remove models."""


@models.command()
@click.argument("name", metavar="OWNER/REPO[:QUANT]")
def pull(name: str) -> None:
    """Download a model from Hugging Face and print its name.

    A Llama or SmolLM3 checkpoint is converted to GGUF. An interrupted download resumes.
    """
    import asyncio

    from stilts.frontends.cli.terminal import Status

    with Status() as status:
        model = asyncio.run(_library().pull(*_name_and_quant(name), status.show))
    click.echo(model.name)


@models.command("list")
@json_option
def list_models(as_json: bool) -> None:
    """List the installed models."""
    from stilts.frontends.cli.terminal import plain
    from stilts.runtime.machine import size_text

    installed = _library().list()
    if as_json:
        click.echo(json.dumps([_summary(model) for model in installed]))
    elif not installed:
        click.echo("No models yet. To download one: stilts models pull OWNER/REPO", err=True)
    else:
        width = max(len(model.name) for model in installed)
        for model in installed:
            click.echo(plain(f"{model.name:{width}}  {size_text(model.size):>8}"))


@models.command()
@click.argument("name")
@json_option
def show(name: str, as_json: bool) -> None:
    """Describe an installed model or a GGUF file."""
    from dataclasses import asdict

    from stilts.frontends.cli.terminal import plain
    from stilts.models.reference import FileReference, parse_reference
    from stilts.runtime.header import read_header
    from stilts.runtime.machine import size_text

    facts: dict[str, Any]
    if isinstance(reference := parse_reference(name), FileReference):
        path = reference.path
        header = read_header(path)
        facts = {"name": str(path), "path": str(path), "size": path.stat().st_size}
    else:
        model = _library().find(*_name_and_quant(name))
        header, facts = read_header(model.path), _summary(model)
    facts |= asdict(header)
    if as_json:
        click.echo(json.dumps(facts))
        return
    facts["size"] = size_text(facts["size"])
    for key, value in facts.items():
        click.echo(plain(f"{key.replace('_', ' '):18} {value}"))


@models.command("rm")
@click.argument("name")
def remove(name: str) -> None:
    """Delete an installed model, or an unfinished download."""
    import asyncio

    from stilts.app.connection import forget_model
    from stilts.app.home import home
    from stilts.core.errors import UsageError
    from stilts.runtime.embedded import EmbeddedServer
    from stilts.store.sessions import Store

    library, (repo, quant) = _library(), _name_and_quant(name)
    matches = library.matching(repo, quant)
    if len(matches) > 1:
        raise UsageError(f"Say which to remove: {', '.join(model.name for model in matches)}.")
    if not matches and library.discard_unfinished(repo):
        click.echo(f"Removed the unfinished download of {repo}.")
        return
    model = library.find(repo, quant)
    server = EmbeddedServer(home(), _settings())
    if (status := asyncio.run(server.status())) and status.path == model.path:
        asyncio.run(server.stop())
    library.remove(model)
    with Store(home()) as store:
        forget_model(store, model.name, str(model.path))
    click.echo(f"Removed {model.name}.")


@models.command()
@click.argument("model", metavar="[REF]", required=False)
@url_option
@json_option
def probe(as_json: bool, **flags: str | None) -> None:
    """Measure a model, by default the last one, and store what `--guidance auto` goes by."""
    import asyncio

    from stilts.app.connection import probe_choice
    from stilts.frontends.cli.terminal import Status, plain

    with Status() as status:
        profile = asyncio.run(probe_choice(flags, status.show))
    if as_json:
        click.echo(profile.model_dump_json())
        return
    rows = {
        "model": profile.model,
        "tool calls": profile.calls,
        "edits": profile.edits,
        "constraints": profile.constraints,
        "prefill": f"{profile.prefill_per_second:g} tokens a second",
        "decode": f"{profile.decode_per_second:g} tokens a second",
        "auto guidance": "free" if profile.can_steer else "guided",
    }
    for label, value in rows.items():
        click.echo(plain(f"{label:14} {value}"))


def _settings() -> "RuntimeSettings":
    from stilts.app.config import load_config

    return load_config(Path.cwd()).config.runtime


def _library() -> "Library":
    from stilts.app.home import home
    from stilts.runtime.library import Library

    return Library(home(), _settings())


def _name_and_quant(text: str) -> tuple[str, str]:
    from stilts.core.errors import UsageError
    from stilts.models.reference import BareName, HubReference, parse_reference

    match parse_reference(text):
        case HubReference(name, quant) | BareName(name, quant):
            return name, quant
    raise UsageError(f"{text} is not a model that Stilts stores. Use it as it is, with --model.")


def _summary(model: "InstalledModel") -> dict[str, Any]:
    return {"name": model.name, "path": str(model.path), "size": model.size, "quant": model.quant}
