"""`stilts config`: each setting's value and where it came from."""

import json
from pathlib import Path

import click

from stilts.frontends.cli.options import directory_option, json_option
from stilts.frontends.cli.terminal import plain


@click.group(invoke_without_command=True)
@click.option("--keys", is_flag=True, help="Say what each setting does.")
@json_option
@directory_option
@click.pass_context
def config(context: click.Context, keys: bool, as_json: bool, directory: Path | None) -> None:
    """Show each setting's value and its source."""
    context.obj = root = directory or Path.cwd()
    if context.invoked_subcommand:
        return
    from pydantic_core import to_jsonable_python

    from stilts.app.config import fields, load_config, user_file

    if keys:
        for key, field in fields().items():
            click.echo(f"{key:34} {field.description}")
        return
    loaded = load_config(root)
    values = {key: to_jsonable_python(loaded.value(key)) for key in fields()}
    sources = {key: loaded.sources.get(key, "default") for key in fields()}
    if as_json:
        click.echo(json.dumps({k: {"value": values[k], "source": sources[k]} for k in values}))
    else:
        click.echo(plain(f"# Your settings go in {user_file()}"))
        for key, value in values.items():
            shown = "(unset)" if value is None else json.dumps(value, ensure_ascii=False)
            click.echo(plain(f"{f'{key} = {shown}':52} # {sources[key]}"))
    if loaded.warning:
        click.secho(loaded.warning, err=True, fg="yellow")


@config.command()
def example() -> None:
    """Print a config.toml with every setting at its default, commented out."""
    from stilts.app.config import fields

    table = ""
    for key, field in fields().items():
        own_table, _, name = key.rpartition(".")
        if own_table != table:
            click.echo(f"[{(table := own_table)}]")
        default = field.get_default(call_default_factory=True)
        shown = "" if default is None else json.dumps(default)
        click.echo(f"## {field.description}\n# {name} = {shown}".rstrip() + "\n")


@config.command()
@click.pass_obj
def trust(root: Path) -> None:
    """Let this folder's settings, .mcp.json and .stilts/tools name programs and servers."""
    from stilts.app.config import trust_project

    click.echo(plain(trust_project(root)).rstrip())
    click.echo("Trusted, for as long as each file reads exactly as it does now.", err=True)
