"""`stilts 9p`: the files of `stilts serve`, for a shell with no 9P client of its own."""

import codecs
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stilts.core.errors import StiltsError
from stilts.frontends.cli.terminal import plain

if TYPE_CHECKING:
    from stilts.frontends.ninep.client import Client

_REPLYING = ("new", "ctl")


@click.group("9p")
@click.option(
    "--address",
    "-a",
    metavar="PATH",
    type=click.Path(path_type=Path),
    help="The socket. By default $STILTS_9P, or else that of `stilts serve`.",
)
@click.pass_context
def ninep(context: click.Context, address: Path | None) -> None:
    """Read and write the files of `stilts serve`.

    \b
      id=$(stilts 9p write session/new "cwd='$PWD'")
      stilts 9p write session/$id/agent/main/prompt "What does this project do?"
      stilts 9p read session/$id/agent/main/result
    """
    context.obj = address


@ninep.command()
@click.argument("path", default="/")
def ls(path: str) -> None:
    """List a folder."""
    from stilts.frontends.ninep import wire

    with _client(path) as client:
        stats = [client.stat(path)]
        if stats[0].mode & wire.MODE_DIRECTORY:
            with client.open(path, wire.READ) as fid:
                stats = list(wire.decode_entries(b"".join(client.read(fid))))
    for stat in stats:
        click.echo(plain(stat.name))


@ninep.command()
@click.option("--follow", "-f", is_flag=True, help="With statewait: the state, then each change.")
@click.argument("path")
def read(path: str, follow: bool) -> None:
    """Print a file, as it comes."""
    from stilts.frontends.ninep import wire

    with _client(path) as client:
        if (stat := client.stat(path)).mode & wire.MODE_DIRECTORY:
            raise StiltsError("It is a folder. Use `stilts 9p ls`.")
        if follow and stat.name != "statewait":
            raise StiltsError("Only statewait needs --follow. A feed goes on by itself.")
        with client.open(path, wire.READ) as fid:
            if follow:
                with client.open(path.rstrip("/").removesuffix("wait"), wire.READ) as now:
                    _print(client.read(now))
            while _print(client.read(fid)) and follow:
                pass


@ninep.command(context_settings={"allow_interspersed_args": False})
@click.option("--append", is_flag=True, help="Add to plan, env or systemprompt.")
@click.argument("path")
@click.argument("words", metavar="[TEXT]", nargs=-1)
def write(path: str, words: tuple[str, ...], append: bool) -> None:
    """Write the text, or else stdin. The reply of `new` or `ctl` is printed."""
    from stilts.frontends.ninep import wire
    from stilts.frontends.ninep.nodes import MAX_WRITTEN_BYTES

    with _client(path) as client:
        stat = client.stat(path)
        typed = os.fsencode(" ".join(words) + "\n")
        data = typed if words else sys.stdin.buffer.read(MAX_WRITTEN_BYTES + 1)
        mode = wire.READ_WRITE if stat.name in _REPLYING else wire.WRITE
        with client.open(path, mode if append else mode | wire.TRUNCATE) as fid:
            client.write(fid, data, stat.length if append else 0)
            if stat.name in _REPLYING:
                _print(client.read(fid))


@ninep.command()
@click.argument("path")
def rm(path: str) -> None:
    """Close a session or a child agent, or stop a background task."""
    with _client(path) as client:
        client.remove(path)


@contextmanager
def _client(path: str) -> "Iterator[Client]":
    from stilts.frontends.ninep.address import usual_path
    from stilts.frontends.ninep.client import Client

    with Client(click.get_current_context().obj or usual_path()) as client:
        try:
            yield client
        except StiltsError as error:
            raise StiltsError(f"{path}: {error}") from None


def _print(pieces: Iterable[bytes]) -> bool:
    """Whether there was anything."""
    shown: Iterable[str | bytes] = pieces
    if sys.stdout.isatty():
        shown = map(plain, codecs.iterdecode(pieces, "utf-8", "replace"))
    piece: str | bytes = b""
    for piece in shown:
        click.echo(piece, nl=False)
    return bool(piece)
