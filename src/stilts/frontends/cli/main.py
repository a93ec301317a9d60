"""The entry point: finds a subcommand, and turns any failure into one line and an exit status."""

import importlib
import io
import sys
from typing import Any, NoReturn

import click

from stilts.core.errors import StiltsError, UsageError, explained
from stilts.frontends.cli.options import cloud_option, session_options
from stilts.frontends.cli.terminal import plain

INTERRUPTED = 130

_MODULE_OF = {
    "9p": "ninep",
    "acp": "acp",
    "ask": "ask",
    "assure": "doctor",
    "chat": "chat",
    "config": "config",
    "doctor": "doctor",
    "eval": "eval",
    "memory": "memory",
    "models": "models",
    "pipe": "pipe",
    "runtime": "runtime",
    "serve": "serve",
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
        command: click.Command = getattr(module, name if name.isidentifier() else _MODULE_OF[name])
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
            _leave(f"Error: {explained(error)}", 1)
        except UnicodeError as error:
            _leave(f"Error: An option, the input or this folder's name is not text ({error}).", 2)


@click.group(
    cls=_Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@session_options
@cloud_option
@click.version_option(package_name="stilts")
@click.pass_context
def cli(context: click.Context, /, **options: Any) -> None:
    """Get real work out of a small local language model.

    With no command, it opens the terminal UI, which the options here are for.

    For one question:  stilts ask "What does this project do?"
    """
    if command := context.invoked_subcommand:
        if any(value not in (None, False, ()) for value in options.values()):
            raise UsageError(f"Options go after the command: stilts {command} --help lists them.")
        return
    if options.pop("as_json") or not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError(
            "The terminal UI needs a terminal, and prints no JSON."
            " Use `stilts ask` or `stilts chat`, or see `stilts --help`."
        )
    import asyncio

    from stilts.frontends.tui.app import run

    sys.exit(asyncio.run(run(options)))


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    cli(prog_name="stilts")


def _leave(message: str, status: int) -> NoReturn:
    click.secho(plain(message), err=True, fg="red")
    sys.exit(status)
