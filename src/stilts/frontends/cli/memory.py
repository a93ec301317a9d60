"""`stilts memory`: see and keep what is remembered between sessions."""

import json
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stilts.core.errors import StiltsError, UsageError, cause_and_remedy
from stilts.frontends.cli.options import directory_option, json_option
from stilts.frontends.cli.terminal import Status, plain

if TYPE_CHECKING:
    from stilts.knowledge.memory.memory import Memory
    from stilts.knowledge.memory.store import Memories

_LISTED = 50
_LIMIT = click.IntRange(1, 10**9)
_NOTE_FILES = (".md", ".markdown")

_number = click.argument("number", metavar="ID", type=int)
_kind = click.option("--kind", help="fact, preference, decision or lesson.")
_topic = click.option("--topic", help="What it is about.")
_confidence = click.option("--confidence", type=float, help="From 0 to 1.")
_global = click.option("--global", "is_global", is_flag=True, help="For every project.")
_all = click.option("--all", "everywhere", is_flag=True, help="Other projects' memories too.")


@click.group(invoke_without_command=True)
@click.pass_context
def memory(context: click.Context) -> None:
    """List, add and correct long-term memories."""
    if not context.invoked_subcommand:
        context.invoke(list_)


@memory.command("list")
@click.option("--limit", type=_LIMIT, default=_LISTED, help="How many, newest first.")
@_all
@directory_option
@json_option
def list_(limit: int, everywhere: bool, directory: Path | None, as_json: bool) -> None:
    """List this project's memories, and the global ones."""
    store = _open(directory)
    found = store.listed(everywhere=everywhere, limit=limit)
    _print(store, found, as_json, 'No memories yet. Add one with: stilts memory add "..."')


@memory.command()
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@_topic
@_kind
@_confidence
@_global
@directory_option
def add(words: tuple[str, ...], is_global: bool, directory: Path | None, **details: Any) -> None:
    """Remember something."""
    from stilts.knowledge.memory.memory import Memory

    store = _open(directory)
    new = Memory(" ".join(words), project="" if is_global else store.project, **_given(details))
    _print(store, [store.add(new, Status().show)])


@memory.command()
@click.argument("words", metavar="QUERY", nargs=-1, required=True)
@click.option("--limit", type=_LIMIT, default=10, help="The most to show.")
@directory_option
@json_option
def search(words: tuple[str, ...], limit: int, directory: Path | None, as_json: bool) -> None:
    """Show the memories that match, best first."""
    store = _open(directory)
    found = store.search(" ".join(words), Status().show, limit)
    _print(store, found, as_json, "No memory matches.")


@memory.command()
@_number
@json_option
def show(number: int, as_json: bool) -> None:
    """Print all that is known of a memory."""
    store = _open(None)
    found = store.get(number)
    if as_json:
        click.echo(json.dumps(asdict(found)))
        return
    lines = [
        store.line(found),
        f"project: {found.project or 'all'}",
        f"confirmed: {time.strftime('%Y-%m-%d %H:%M', time.localtime(found.confirmed))}",
        f"accesses: {found.accesses}",
        *(f"replaces: {store.line(earlier)}" for earlier in store.replaced_by(found)),
    ]
    click.echo(plain("\n".join(lines)))


@memory.command()
@_number
@click.argument("words", metavar="[TEXT]", nargs=-1)
@_topic
@_kind
@_confidence
@click.option("--stale", is_flag=True, help="Keep it, but recall it no more.")
def update(number: int, words: tuple[str, ...], **details: Any) -> None:
    """Correct a memory. With only its id, confirm that it holds."""
    store = _open(None)
    changed = store.get(number)
    if words:
        changed = replace(changed, content=" ".join(words), source="user", confidence=1.0)
    changed = replace(changed, **_given(details))
    _print(store, [store.update(changed, Status().show)])


@memory.command()
@_number
def forget(number: int) -> None:
    """Delete a memory and its earlier versions."""
    store = _open(None)
    click.echo(plain(f"Forgot {store.line(store.forget(number))}"))


@memory.command()
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@_all
@directory_option
def export(file: Path | None, everywhere: bool, directory: Path | None) -> None:
    """Write the memories as Markdown, to a new FILE or to stdout."""
    from stilts.knowledge.memory.notes import to_markdown

    found = _open(directory).listed(everywhere=everywhere)
    text = to_markdown(found)
    if file is None:
        click.echo(plain(text) if sys.stdout.isatty() else text.encode(), nl=False)
        return
    try:
        with file.open("xb") as stream:
            stream.write(text.encode())
    except FileExistsError:
        raise UsageError(f"{file} exists already. Name a new file.") from None
    except OSError as error:
        with suppress(OSError):
            file.unlink()  # Half an export would pass for a whole one.
        raise StiltsError(f"Cannot write {file}: {cause_and_remedy(error)}") from None
    click.echo(plain(f"Exported {len(found):,} to {file}."))


@memory.command("import")
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@_global
@directory_option
def import_(paths: tuple[Path, ...], is_global: bool, directory: Path | None) -> None:
    """Read Markdown notes, folders of them, or OptMem's LOG.txt."""
    from stilts.knowledge.memory.notes import read_notes

    store = _open(directory)
    project = "" if is_global else store.project
    read = [read_notes(file, project) for path in paths for file in _files(path)]
    found = [each for notes in read for each in notes.memories]
    refused = [reason for notes in read for reason in notes.refused]
    new = len(store.add_new(found, Status().show))
    for reason in refused:
        click.echo(plain(reason), err=True)
    click.echo(f"Imported {new:,}; {len(found) - new:,} known already; {len(refused):,} refused.")
    sys.exit(1 if refused else 0)


def _open(directory: Path | None) -> "Memories":
    from stilts.app.config import load_config
    from stilts.app.home import home
    from stilts.knowledge.memory.store import Memories

    root = (directory or Path.cwd()).resolve()
    loaded = load_config(root, {})
    if loaded.warning:
        Status().line(loaded.warning)
    return Memories(home(), root, loaded.config.memory, loaded.config.index)


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if (path / "LOG.txt").is_file():
        return [path / "LOG.txt"]
    files = sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in _NOTE_FILES and file.is_file()
        if not any(part.startswith(".") for part in file.relative_to(path).parts)
    )
    if not files:
        raise UsageError(f"There are no Markdown files in {path}. Name a file or another folder.")
    return files


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _print(
    store: "Memories", found: Sequence["Memory"], as_json: bool = False, if_none: str = ""
) -> None:
    if as_json:
        click.echo(json.dumps([asdict(each) for each in found]))
        return
    if not found:
        click.echo(if_none, err=True)
    for each in found:
        elsewhere = each.project != store.project
        click.echo(plain(store.line(each) + f"  ({each.project or 'all projects'})" * elsewhere))
