"""The entry point: finds a subcommand, and turns any failure into one line and an exit status."""

import importlib
import io
import sys
from typing import NoReturn

import click

from stilts.core.errors import StiltsError
from stilts.frontends.cli.terminal import plain

INTERRUPTED = 130

_MODULE_OF = {
    "ask": "ask",
    "assure": "doctor",
    "chat": "chat",
    "config": "config",
    "doctor": "doctor",
    "eval": "eval",
    "memory": "memory",
    "models": "models",
    "runtime": "runtime",
    "sessions": "sessions",
    "slot": "slot",
    "tool": "tools",
    "tools": "tools",
    "undo": "undo",
    "vram": "vram",
    "web": "web",
}


class _Commands(click.Group):
    """Imports a subcommand's module only when it is used."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULE_OF)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in _MODULE_OF:
            return None
        module = importlib.import_module(f"{__package__}.{_MODULE_OF[name]}")
        command: click.Command = getattr(module, name)
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            _leave("Interrupted.", INTERRUPTED)
        except StiltsError as error:
            _leave(f"Error: {error}", error.exit_status)
        except BrokenPipeError:
            raise  # Click ends quietly when the reader has gone.
        except OSError as error:
            _leave(f"Error: {error}", 1)
        except UnicodeError as error:
            _leave(f"Error: An option, the input or this folder's name is not text ({error}).", 2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="stilts")
def cli() -> None:
    """Get real work out of a small local language model.

    Start with:  stilts ask "What does this project do?"
    """


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    cli(prog_name="stilts")


def _leave(message: str, status: int) -> NoReturn:
    click.secho(plain(message), err=True, fg="red")
    sys.exit(status)
