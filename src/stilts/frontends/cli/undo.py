"""`stilts undo`: take back the latest turn that changed this folder."""

import sys
import textwrap
from pathlib import Path

import click

from stilts.frontends.cli.options import directory_option
from stilts.frontends.cli.terminal import plain


@click.command()
@directory_option
def undo(directory: Path | None) -> None:
    """Take back the latest turn's changes. Run it again to go further back.

    A file that you have changed since is left as it is, and the exit status is then 1.
    """
    from stilts.app.config import load_config
    from stilts.app.wiring import open_history

    root = directory or Path.cwd()
    undone = open_history(root, load_config(root).config).undo()
    lines = [
        f"Undoing: {textwrap.shorten(undone.label[:200], 80, placeholder=' ...')}",
        *(f"  restored {name}" for name in undone.restored),
        *(f"  removed  {name}" for name in undone.removed),
        *(f"  kept     {name}, which has changed since" for name in undone.kept),
    ]
    if undone.earlier:
        lines.append(f"The earlier versions of the kept files are in {undone.earlier}")
    if undone.interrupted:
        lines.append("That turn was killed during a call, so check the folder for leftovers.")
    click.echo(plain("\n".join(lines)))
    sys.exit(1 if undone.kept else 0)
