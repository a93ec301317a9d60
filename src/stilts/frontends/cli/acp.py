"""`stilts acp`: an agent for an editor to start."""

import os
import stat
from typing import Any, cast

import click

from stilts.core.errors import UsageError
from stilts.frontends.cli.options import hub_from, session_options

_THE_EDITORS = ("resume", "resume_id", "name", "directory")


@click.command()
@session_options
def acp(as_json: bool, **options: Any) -> None:
    """Serve an editor, such as Zed, by the Agent Client Protocol.

    The editor starts this, and chooses each session and its folder.
    """
    import asyncio

    from stilts.runtime.extras import require_extra

    if any(options[name] for name in _THE_EDITORS):
        raise UsageError("The editor chooses the session: leave out --resume, --name and -C.")
    require_extra("acp", "Serving an editor")
    if os.name == "posix" and not (_is_a_pipe(0) and _is_a_pipe(1)):
        raise UsageError("An editor starts this, with pipes. Name `stilts acp` in its settings.")
    asyncio.run(_run(options))


async def _run(options: dict[str, Any]) -> None:
    import acp as sdk

    from stilts.frontends.acp.agent import Agent

    def connected(editor: sdk.Client) -> Agent:
        if os.name == "posix":  # The SDK now has its own copy, so stray prints can go to stderr.
            os.dup2(2, 1)
        return Agent(hub, editor)

    async with hub_from(options | {"asks_consent": True}) as hub:
        await sdk.run_agent(cast(sdk.Agent, connected))


def _is_a_pipe(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)
