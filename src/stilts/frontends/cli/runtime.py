"""`stilts runtime`: the llama.cpp server that Stilts manages."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stilts.frontends.cli.options import json_option
from stilts.frontends.cli.terminal import Status, plain
from stilts.frontends.cli.vram import subject_from, subject_options

if TYPE_CHECKING:
    from stilts.runtime.embedded import EmbeddedServer
    from stilts.tools.runtime import Probe


@click.group()
def runtime() -> None:
    """Inspect, time, build or stop the model server."""


@runtime.command()
@json_option
def status(as_json: bool) -> None:
    """Say whether the server is running, and with which model."""
    import asyncio
    import json
    from dataclasses import asdict

    from stilts.runtime.status import NOT_RUNNING

    server = asyncio.run(_server().status())
    if as_json:
        facts = asdict(server) if server else {}
        click.echo(json.dumps({"running": bool(server), **facts}, default=str))
    else:
        click.echo(plain(str(server or NOT_RUNNING)))


@runtime.command()
def stop() -> None:
    """Stop the servers that Stilts started. The next request starts one again."""
    import asyncio

    from stilts.app.home import home
    from stilts.runtime.ollama.server import stop_started
    from stilts.runtime.status import NOT_RUNNING

    stopped = {
        "Stopped the model server.": asyncio.run(_server().stop()),
        "Stopped the Ollama that Stilts started.": asyncio.run(stop_started(home())),
    }
    click.echo("\n".join(line for line, done in stopped.items() if done) or NOT_RUNNING)


@runtime.command()
@click.argument("kind", type=click.Choice(("args", "first-request", "moe-sweep")))
@subject_options
@click.option(
    "--count", "counts", type=int, multiple=True, help="A count for moe-sweep to try. Repeat it."
)
def probe(kind: "Probe", counts: tuple[int, ...], **options: Any) -> None:
    """Show the launch line, time a cold request, or time counts of experts on the CPU.

    Timing restarts the server.
    """
    import asyncio

    from stilts.tools.runtime import run_probe

    with Status() as status:
        report = asyncio.run(run_probe(kind, subject_from(options), counts, status.show))
    click.echo(plain(report))


@runtime.command()
@click.argument("kind", type=click.Choice(("auto", "cpu", "cuda", "vulkan", "hip")), default="auto")
@click.option(
    "--source",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="The llama.cpp checkout, if not the last one.",
)
@click.option("--rpc", is_flag=True, help="Also build what spreads a model over several machines.")
def build(kind: str, source: Path | None, rpc: bool) -> None:
    """Build llama.cpp from a checkout, and serve models with it."""
    from stilts.app.config import load_config
    from stilts.app.home import home
    from stilts.runtime import building

    load_config(Path.cwd())  # A mistake in it is better met before a long build.
    with Status() as status:
        built = building.build(kind, source, home(), status.show, rpc=rpc)
    click.echo(plain(f"Built {built.server}"))
    loaded = load_config(Path.cwd())
    in_the_way = {
        "runtime.binary": loaded.config.runtime.binary != built.server,
        "runtime.backend": loaded.config.runtime.backend == "embedded",
    }
    for key, is_in_the_way in in_the_way.items():
        if is_in_the_way:
            click.echo(plain(f"To use it, remove {key} from {loaded.sources[key]}."))
            return
    click.echo('It now serves your models. To go back, set runtime.backend to "embedded".')


def _server() -> "EmbeddedServer":
    from stilts.app.home import home
    from stilts.runtime.embedded import EmbeddedServer
    from stilts.runtime.settings import RuntimeSettings

    # The config is not read, so that a mistake in it cannot keep a server from being stopped.
    return EmbeddedServer(home(), RuntimeSettings())
