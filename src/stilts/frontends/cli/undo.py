"""`stilts undo`: take back the latest turn that changed this folder."""

import sys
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
    from stilts.app.toolbox import open_history

    root = directory or Path.cwd()
    undone = open_history(root, load_config(root).config).undo()
    click.echo(plain(str(undone)))
    sys.exit(1 if undone.kept else 0)
