"""An MCP server as a source of tools. It starts when it is first needed."""

import asyncio
import importlib
import json
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stilts.core.errors import ToolError
from stilts.core.events import Emit, Progress
from stilts.core.tool import Effect, ToolResult
from stilts.tools.context import ToolContext
from stilts.tools.extensions.mcp.entries import Entry
from stilts.tools.extensions.settings import ExtensionSettings
from stilts.tools.extensions.source import DescribedTool, Description, Source, tool_name
from stilts.tools.tool import Action

if TYPE_CHECKING:
    from stilts.tools.extensions.mcp.connection import Connection

_LONGEST_PREFIX = 24


@dataclass(frozen=True)
class Launch:
    entry: Entry
    """Expanded, and with the folder that it starts in."""
    is_trusted: Callable[[], bool] = lambda: True
    """Asked at each start, since the model may have edited a project's server meanwhile."""


class Server(Source):
    def __init__(
        self, name: str, launch: Launch, settings: ExtensionSettings, home: Path, emit: Emit
    ) -> None:
        self._launch = launch
        self._settings = settings
        self._emit = emit
        self._connection: Connection | None = None
        self._listed: Sequence[Description] = ()
        self._starting = asyncio.Lock()
        self._closing: set[asyncio.Task[None]] = set()
        identity = json.dumps(launch.entry.model_dump(), sort_keys=True).encode()
        super().__init__(prefix_of(name), identity, home / "listings")

    def owns(self, name: str) -> bool:
        return name.removeprefix("mcp__").startswith((f"{self.name}__", f"{self.name}."))

    async def aclose(self) -> None:
        if self._connection:
            self._drop(self._connection)
        if self._closing:
            await asyncio.wait(self._closing)

    async def _describe(self) -> Sequence[Description]:
        was_running = self._connection is not None
        async with self._connected() as connection:
            return (
                await connection.tools(self._settings.start_seconds)
                if was_running
                else self._listed
            )

    def _tools_of(self, descriptions: Sequence[Description]) -> Sequence[DescribedTool]:
        tools: dict[str, DescribedTool] = {}
        for number, each in enumerate(descriptions):
            name = tool_name(f"{self.name}__{each.name}")
            if name in tools:
                name = f"{name[:58]}_{number}"
            tools[name] = DescribedTool(
                self._caller(each.name),
                Effect.NETWORK,  # Nothing keeps even a local one from it.
                nicknames=(f"mcp__{name}", f"{self.name}.{each.name}", each.name),
                origin=f"MCP server {self.name}",
                called=name,
                described=each,
            )
        return list(tools.values())

    def _caller(self, name: str) -> Callable[..., Any]:
        async def call(_context: ToolContext, /, **arguments: Any) -> Action:
            async def run() -> ToolResult:
                async with self._connected() as connection:
                    return await connection.call(name, arguments, self._settings.call_seconds)

            # A server's own word that a tool only reads is not taken.
            is_local = bool(self._launch.entry.command)
            where = "runs outside the sandbox" if is_local else "is sent these arguments"
            preview = "\n".join(f"{key}: {value}" for key, value in arguments.items())
            concern = f"The MCP server {self.name} {where}."
            return Action(run, preview, concern=concern, may_write=is_local)

        return call

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator["Connection"]:
        """A connection that fails is dropped, and the next call makes a new one."""
        sdk = await _import_sdk()
        connection = None
        try:
            async with self._starting:
                if not (connection := self._connection):
                    self._check_trust()
                    self._emit(Progress(content=f"Starting the MCP server {self.name}"))
                    self._connection = connection = sdk.Connection(self._launch.entry)
                    try:
                        self._listed = await connection.tools(self._settings.start_seconds)
                    except asyncio.CancelledError:
                        self._drop(connection)
                        raise
                    self._keep(self._listed)
            yield connection
        except sdk.LostError as error:
            if connection:
                self._drop(connection)
            raise ToolError(f"The MCP server {self.name} {error}") from None

    def _check_trust(self) -> None:
        if not self._launch.is_trusted():
            raise ToolError(
                f"The MCP server {self.name} has changed since it was trusted."
                " Read its code, then run `stilts config trust`."
            )

    def _drop(self, connection: "Connection") -> None:
        """It ends in the background, since one that hangs takes seconds to."""
        if self._connection is connection:
            self._connection = None
            closing = asyncio.create_task(connection.aclose())
            self._closing.add(closing)
            closing.add_done_callback(self._closing.discard)


def prefix_of(name: str) -> str:
    """What the names of a server's tools start with."""
    return tool_name(name)[:_LONGEST_PREFIX]


async def _import_sdk() -> Any:
    try:
        return await asyncio.to_thread(importlib.import_module, f"{__package__}.connection")
    except ImportError:
        from stilts.runtime.extras import install_command

        raise ToolError(f"MCP servers need the mcp extra. Run: {install_command('mcp')}") from None
