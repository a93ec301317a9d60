"""`stilts tools` and `stilts tool`: list the tools, and run one by hand."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stilts.core.errors import UsageError
from stilts.frontends.cli.options import directory_option, json_option
from stilts.frontends.cli.terminal import Status, plain

if TYPE_CHECKING:
    from stilts.core.events import ToolFinished
    from stilts.tools.tool import Tool

_MAX_CHARS = 40_000
_MAX_STDIN_BYTES = 50_000_000


@click.command()
@json_option
@directory_option
def tools(as_json: bool, directory: Path | None) -> None:
    """List the tools. Each program and MCP server is asked afresh, so this also checks them."""
    import asyncio
    from dataclasses import asdict

    from stilts.tools.catalog import USE_TOOL

    with Status() as status:
        every = asyncio.run(_listed(directory or Path.cwd(), status))
    effects = [*((each, str(each.effect)) for each in every), (USE_TOOL, "any")]
    if as_json:
        rows = (asdict(t.spec) | {"effect": effect, "origin": t.origin} for t, effect in effects)
        click.echo(json.dumps(list(rows)))
        return
    for each, effect in effects:
        usage = click.style(plain(each.arguments.usage), bold=True)
        click.echo(f"{usage}  [{effect}]  {plain(each.origin)}".rstrip())
        click.echo(f"    {each.spec.description}")


@click.command()
@click.argument("name")
@click.argument("arguments", metavar="[JSON]", default="{}")
@json_option
@directory_option
def tool(name: str, arguments: str, as_json: bool, directory: Path | None) -> None:
    """Run one tool, without a model. JSON may be - to read it from stdin.

    \b
      stilts tool read_file '{"path": "README.md", "end": 20}'

    Running it is your approval. The sandbox, the folder's bounds and `stilts undo` still hold.
    """
    import asyncio

    with Status() as status:
        finished = asyncio.run(_run(name, _parse(arguments), directory or Path.cwd(), status))
    done = finished.tool_status == "done"
    if as_json:
        click.echo(finished.to_json())
    else:
        # A failed command's output is still output; a refusal is an error.
        refused = not done and finished.details is None
        click.echo(plain(finished.content).removesuffix("\n"), err=refused)
    sys.exit(0 if done else 1)


async def _listed(root: Path, status: Status) -> "list[Tool]":
    from stilts.app.config import load_config
    from stilts.app.toolbox import open_toolbox

    async with open_toolbox(root, load_config(root).config, status.show) as toolbox:
        catalog = toolbox.catalog
        for warning in catalog.extensions.warnings:
            status.line(warning, "yellow")
        await catalog.discover(status.show, again=True)
        return [*catalog.tools, catalog.finder]


def _parse(arguments: str) -> dict[str, Any]:
    example = """Give an object, such as '{"path": "README.md"}'."""
    given = sys.stdin.buffer.read(_MAX_STDIN_BYTES + 1) if arguments == "-" else arguments
    if len(given) > _MAX_STDIN_BYTES:
        raise UsageError(f"Stdin holds over {_MAX_STDIN_BYTES // 10**6} MB. Send less at a time.")
    try:
        parsed = json.loads(given)
        json.dumps(parsed, ensure_ascii=False).encode()  # Refuses half of a surrogate pair.
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The arguments are not valid JSON ({error}). {example}") from None
    if not isinstance(parsed, dict):
        raise UsageError(f"The arguments are not a JSON object. {example}")
    return parsed


async def _run(name: str, arguments: dict[str, Any], root: Path, status: Status) -> "ToolFinished":
    from dataclasses import replace

    from stilts.agent.events import EventBus
    from stilts.agent.executor import Executor
    from stilts.app.config import load_config
    from stilts.app.toolbox import open_toolbox
    from stilts.core.events import Event, ToolFinished
    from stilts.core.messages import ToolCall

    loaded = load_config(root)
    if loaded.warning:
        status.line(loaded.warning)
    events = EventBus()
    seen: list[Event] = []
    events.subscribe(seen.append)
    events.subscribe(status.show)
    async with open_toolbox(root, loaded.config, events.emit) as toolbox:
        for warning in toolbox.catalog.extensions.warnings:
            status.line(warning, "yellow")
        executor = Executor(toolbox, f"stilts tool {name}", record=lambda evidence: 0)
        executor.context = replace(executor.context, max_chars=_MAX_CHARS)
        await executor.call_for_user(ToolCall(name=name, arguments=arguments))
    for warning in executor.turn.warnings:
        status.line(warning, "yellow")
    return next(event for event in seen if isinstance(event, ToolFinished))
