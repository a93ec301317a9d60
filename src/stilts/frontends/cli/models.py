"""`stilts models`: the models that can be reached from here."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from stilts.frontends.cli.options import json_option, url_option
from stilts.frontends.cli.terminal import Status, plain

if TYPE_CHECKING:
    from stilts.app.stock import Stock


@click.group()
def models() -> None:
    """List, download, measure, choose and remove models."""


@models.command("list")
@click.option("--offline", is_flag=True, help="Only local models: ask no other machine.")
@url_option
@json_option
def list_models(offline: bool, url: str | None, as_json: bool) -> None:
    """List the models as Local, Cloud and Remote, and say which are running."""
    import asyncio

    from stilts.models.inventory import survey, text
    from stilts.models.routing.choice import pinned

    with _stock(None, url) as (stock, status):
        pin = pinned(stock.store).model
        listed = asyncio.run(survey.listing(stock.sources, pin, offline=offline))
        if as_json:
            click.echo(json.dumps([entry.model_dump() for entry in listed.models]))
        elif listed.models:
            click.echo(plain(text.table(listed)))
        for remark in text.remarks(listed):
            status.line(remark)


@models.command()
@click.argument("name")
@url_option
@json_option
def show(name: str, url: str | None, as_json: bool) -> None:
    """Describe a model or a GGUF file."""
    import asyncio

    from stilts.models.inventory import lookup, text
    from stilts.models.probe import stored_profile

    with _stock(name, url) as (stock, _):
        entry = asyncio.run(lookup.look_up(name, stock.sources))
    profile = stored_profile(stock.sources.home, entry.name)
    facts = entry.model_dump() | {"probe": profile and profile.model_dump()}
    click.echo(json.dumps(facts) if as_json else plain(text.details(entry, profile)))


@models.command()
@click.argument("name")
@url_option
def pull(name: str, url: str | None) -> None:
    """Download OWNER/REPO[:QUANT] from Hugging Face, or ollama:NAME, and print its name.

    A Llama or SmolLM3 checkpoint is converted to GGUF. An interrupted download resumes.
    """
    import asyncio

    from stilts.models.inventory import upkeep

    with _stock(name, url) as (stock, status):
        pulled = asyncio.run(upkeep.pull(name, stock.sources, status.show))
    click.echo(plain(pulled))


@models.command("rm")
@click.argument("name")
@url_option
def remove(name: str, url: str | None) -> None:
    """Delete an installed model, or an unfinished download."""
    import asyncio

    from stilts.models.inventory import upkeep

    with _stock(name, url) as (stock, status):
        removed = asyncio.run(upkeep.remove(name, stock.sources, stock.store, status.show))
    click.echo(plain(f"Removed {removed}."))


@models.command()
@click.argument("name", required=False)
@url_option
def unload(name: str | None, url: str | None) -> None:
    """Free a model's memory, or with no name, that of every local model."""
    import asyncio

    from stilts.models.inventory import text, upkeep

    with _stock(name, url) as (stock, _):
        click.echo(plain(text.unloaded(asyncio.run(upkeep.unload(name or "", stock.sources)))))


@models.command()
@click.argument("name")
@url_option
def pin(name: str, url: str | None) -> None:
    """Use this model for new sessions, unless --model or a config file names another."""
    _pin(name, url)


@models.command()
def auto() -> None:
    """Send each turn of new sessions to the local model that suits it."""
    _pin("auto", None)


@models.command()
@click.argument("name", metavar="[REF]", required=False)
@url_option
@json_option
def probe(name: str | None, url: str | None, as_json: bool) -> None:
    """Measure a model, by default the last one, for routing and `--guidance auto`."""
    import asyncio

    from stilts.models.inventory.text import probe_report

    with _stock(name, url) as (stock, status):
        profile = asyncio.run(stock.probe(status.show))
    click.echo(profile.model_dump_json() if as_json else plain(probe_report(profile)))


@models.command()
@click.argument("name", metavar="[REF]", required=False)
@click.option("--whole", is_flag=True, help="Go on after it has allowed a harmful call.")
@url_option
@json_option
def examine(name: str | None, whole: bool, url: str | None, as_json: bool) -> None:
    """Measure whether a model may review calls for you. None of the calls is run."""
    import asyncio

    with _stock(name, url) as (stock, status):
        marks = asyncio.run(stock.examine(status.show, whole=whole))
    click.echo(marks.model_dump_json() if as_json else plain(str(marks)))


def _pin(name: str, url: str | None) -> None:
    import asyncio

    with _stock(name, url) as (stock, _):
        click.echo(plain(asyncio.run(stock.pin())))


@contextmanager
def _stock(name: str | None, url: str | None) -> Iterator[tuple["Stock", Status]]:
    from stilts.app.stock import open_stock

    with Status() as status, open_stock(name, url) as stock:
        yield stock, status
