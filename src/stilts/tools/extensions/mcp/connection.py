"""One run of a server, through the official SDK. Importing this takes about a second."""

import asyncio
import logging
import os
import shutil
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from importlib.metadata import version
from typing import Any, TypeVar
from urllib.parse import urlsplit

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError

from stilts.core.errors import ToolError
from stilts.core.hosts import is_this_machine
from stilts.core.tool import ToolResult
from stilts.tools.extensions.mcp import tether
from stilts.tools.extensions.mcp.entries import Entry
from stilts.tools.extensions.source import Description
from stilts.tools.extensions.text import one_line

Reply = TypeVar("Reply")

_MOST_TOOLS = 2_000
_KEPT_CHARS = 1_000_000
_LAST_WORDS_BYTES = 2_000

# Without a handler, Python prints the SDK's tracebacks. Each failure is reported in a line instead.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).addHandler(logging.NullHandler())


class LostError(ToolError):
    """The connection is of no more use. The message continues "The MCP server NAME"."""


class Connection:
    """A task of its own holds the client, as the SDK must be left by the task that entered it."""

    def __init__(self, entry: Entry) -> None:
        self._entry = entry
        self._client: asyncio.Future[Client] = asyncio.Future()
        self._scope = anyio.CancelScope()
        self._errors = tempfile.TemporaryFile("a+", encoding="utf-8", errors="replace")  # noqa: SIM115
        self._refusal = 0
        self._holder = asyncio.create_task(self._hold())

    async def tools(self, seconds: float) -> list[Description]:
        return await self._ask(_list_tools, seconds, "start_seconds")

    async def call(self, name: str, arguments: dict[str, Any], seconds: float) -> ToolResult:
        async def call(client: Client) -> ToolResult:
            try:
                result = await client.call_tool(name, arguments)
            except ConnectionClosedError:
                raise
            except MCPError as error:
                if self._refusal:
                    raise
                return ToolResult(f"The server refused: {one_line(error, 1_000)}", ok=False)
            return ToolResult(_text_of(result), ok=not result.is_error)

        return await self._ask(call, seconds, "call_seconds")

    async def aclose(self) -> None:
        self._scope.cancel()
        await asyncio.wait([self._holder])
        self._errors.close()

    async def _ask(
        self, question: Callable[[Client], Awaitable[Reply]], seconds: float, setting: str
    ) -> Reply:
        try:
            async with asyncio.timeout(seconds):
                await asyncio.wait([self._client])  # Awaiting it would pass on a cancellation.
                return await question(self._client.result())
        except TimeoutError:
            late = f"did not answer in {seconds:g} s (extensions.{setting})"
            raise LostError(f"{late}.{self._last_words()}") from None
        except LostError:
            raise
        except Exception as error:
            raise LostError(self._explain(error)) from None

    async def _hold(self) -> None:
        try:
            with self._scope:
                async with self._transport() as transport, _client_on(transport) as client:
                    self._client.set_result(client)
                    await anyio.sleep_forever()
        except Exception as error:
            if not self._client.done():
                self._client.set_exception(error)
        finally:
            if not self._client.done():
                self._client.set_exception(LostError("was stopped."))
            self._client.exception()  # Or asyncio logs it, when nobody is waiting any more.

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        entry = self._entry
        async with AsyncExitStack() as stack:
            if entry.command:
                yield stdio_client(_parameters(entry), self._errors)
                return
            address = urlsplit(entry.url)
            if address.scheme not in ("http", "https") or not address.hostname:
                raise LostError("has a url that does not start with http:// or https://.")
            if not all(text.isascii() and text.isprintable() for text in entry.headers.values()):
                raise LostError("has a header with a character that cannot be sent.")
            http = httpx2.AsyncClient(
                headers=entry.headers,
                timeout=None,
                trust_env=not is_this_machine(address.hostname),
                event_hooks={"response": [self._note_status]},
            )
            await stack.enter_async_context(http)
            yield streamable_http_client(
                entry.url, http_client=http, keep_open_on_network_error=True
            )

    async def _note_status(self, response: httpx2.Response) -> None:
        """The SDK's errors leave it out. A 400 carries the server's own error instead."""
        if response.request.method == "POST":
            self._refusal = response.status_code if response.status_code > 400 else 0

    def _explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, LostError):
            return str(error)
        if self._entry.command and isinstance(error, ConnectionClosedError):
            return f"has ended.{self._last_words()}"
        cause = one_line(error.__cause__ or error, 200).rstrip(".") or type(error).__name__
        if self._entry.command:
            return f"failed: {cause}.{self._last_words()}"
        # The rest of a URL may hold a key.
        host = urlsplit(self._entry.url).netloc.rpartition("@")[2]
        if self._refusal:
            advice = "its headers" if self._refusal in (401, 403) else "its url"
            return f"at {host} answered {self._refusal}. Check {advice}, or try again."
        return f"at {host} cannot be reached ({cause}). Check that it is running."

    def _last_words(self) -> str:
        if self._errors.closed:
            return ""
        self._errors.seek(max(self._errors.seek(0, os.SEEK_END) - _LAST_WORDS_BYTES, 0))
        lines = self._errors.read().strip().splitlines()
        return f" It last said: {one_line(' '.join(lines[-2:]), 300)}" if lines else ""


def _client_on(transport: Any) -> Client:
    us = types.Implementation(name="stilts", version=version("stilts"))
    return Client(transport, client_info=us, cache=None, validate_tool_results=False)


def _parameters(entry: Entry) -> StdioServerParameters:
    if not os.path.isdir(entry.cwd):  # noqa: PTH112
        raise LostError(f"cannot start, as its folder {entry.cwd} does not exist.")
    has_folder = os.path.dirname(entry.command)  # noqa: PTH120  A Path would drop "./".
    wanted = os.path.join(entry.cwd, entry.command) if has_folder else entry.command  # noqa: PTH118
    if not (program := shutil.which(wanted, path=entry.env.get("PATH"))):
        raise LostError(
            f"cannot start, as there is no program {entry.command!r}."
            ' Install it, or give its whole path. Its arguments go in "args".'
        )
    argv = [program, *entry.args]
    if sys.platform != "win32":  # There the SDK's job object ends it with us.
        argv = [sys.executable, "-E", "-P", "-m", tether.__name__, str(os.getpid()), *argv]
    return StdioServerParameters(command=argv[0], args=argv[1:], env=entry.env, cwd=entry.cwd)


async def _list_tools(client: Client) -> list[Description]:
    found: list[Description] = []
    cursor = None
    while client.server_capabilities.tools is not None:
        page = await client.list_tools(cursor=cursor)
        found += [
            Description(
                name=tool.name,
                description=tool.description or tool.title or "",
                parameters=tool.input_schema,
            )
            for tool in page.tools
        ]
        if len(found) > _MOST_TOOLS:
            raise LostError(f"lists more than {_MOST_TOOLS:,} tools.")
        if not (cursor := page.next_cursor):
            break
    return found


def _text_of(result: types.CallToolResult) -> str:
    from pydantic_core import to_json

    text = "\n".join(map(_text_of_part, result.content))
    if not text.strip() and result.structured_content is not None:
        text = to_json(result.structured_content).decode()
    if len(text) > _KEPT_CHARS:
        return f"{text[:_KEPT_CHARS]}\n[{len(text) - _KEPT_CHARS:,} more characters were dropped.]"
    return text or "(no output)"


def _text_of_part(part: types.ContentBlock) -> str:
    match part:
        case types.TextContent(text=text):
            return text
        case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink():
            return f"{part.name}: {part.uri}"
    return f"[The server also sent {part.type} data, which is not shown.]"
