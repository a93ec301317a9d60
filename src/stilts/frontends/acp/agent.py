"""The requests that an editor makes, answered from a hub."""

import asyncio
import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from acp import PROTOCOL_VERSION, Client, RequestError, schema

from stilts.app.config import load_config
from stilts.app.home import home
from stilts.app.hub import Hub
from stilts.core.errors import StiltsError, UsageError
from stilts.frontends.acp.prompts import Block
from stilts.frontends.acp.thread import Thread
from stilts.runtime.extras import extras

McpServers = Sequence[object] | None

_INVALID_PARAMS, _INTERNAL_ERROR = -32602, -32603
_PAGE = 100
_AFTER_THE_REPLY_SECONDS = 0.05


class Agent:
    """The SDK calls these methods by name, with the request's fields as keywords."""

    def __init__(self, hub: Hub, editor: Client) -> None:
        self._hub = hub
        self._editor = editor
        self._threads: dict[str, Thread] = {}
        self._offers: set[asyncio.Task[None]] = set()

    async def initialize(self, protocol_version: int, **_: Any) -> schema.InitializeResponse:
        sessions = schema.SessionCapabilities(
            list=schema.SessionListCapabilities(),
            resume=schema.SessionResumeCapabilities(),
            close=schema.SessionCloseCapabilities(),
        )
        installed = extras()
        capabilities = schema.AgentCapabilities(
            load_session=True,
            prompt_capabilities=schema.PromptCapabilities(
                image=True, audio=installed["media"], embedded_context=True
            ),
            mcp_capabilities=schema.McpCapabilities(http=installed["mcp"]),
            session_capabilities=sessions,
        )
        return schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION,
            agent_capabilities=capabilities,
            auth_methods=[],
            agent_info=schema.Implementation(name="stilts", version=version("stilts")),
        )

    async def new_session(
        self, cwd: str, mcp_servers: McpServers = None, **_: Any
    ) -> schema.NewSessionResponse:
        session_id = await self._open(cwd, None, mcp_servers)
        modes = self._threads[session_id].modes
        return schema.NewSessionResponse(session_id=session_id, modes=modes)

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: McpServers = None, **_: Any
    ) -> schema.LoadSessionResponse:
        thread = self._threads[await self._open(cwd, session_id, mcp_servers)]
        await thread.replay()
        return schema.LoadSessionResponse(modes=thread.modes)

    async def resume_session(
        self, cwd: str, session_id: str, mcp_servers: McpServers = None, **_: Any
    ) -> schema.ResumeSessionResponse:
        thread = self._threads[await self._open(cwd, session_id, mcp_servers)]
        return schema.ResumeSessionResponse(modes=thread.modes)

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        if cursor and not (cursor.isdecimal() and len(cursor) < 10):
            raise RequestError(_INVALID_PARAMS, "That cursor was not given out here.")
        store, start = self._hub.store, int(cursor or 0)
        found = store.recent(Path(cwd).resolve() if cwd else None, start + _PAGE + 1)[start:]
        sessions = [
            schema.SessionInfo(
                session_id=each.id,
                cwd=each.workspace,
                title=store.title(each),
                updated_at=datetime.fromtimestamp(each.updated, UTC).isoformat(),
            )
            for each in found[:_PAGE]
        ]
        following = str(start + _PAGE) if len(found) > _PAGE else None
        return schema.ListSessionsResponse(sessions=sessions, next_cursor=following)

    async def close_session(self, session_id: str, **_: Any) -> schema.CloseSessionResponse:
        self._thread(session_id).cancel()
        del self._threads[session_id]
        await asyncio.shield(self._hub.close(session_id))
        return schema.CloseSessionResponse()

    async def set_session_mode(
        self, session_id: str, mode_id: str, **_: Any
    ) -> schema.SetSessionModeResponse:
        with _as_request_error():
            self._thread(session_id).set_mode(mode_id)
        return schema.SetSessionModeResponse()

    async def prompt(self, session_id: str, prompt: list[Block], **_: Any) -> schema.PromptResponse:
        with _as_request_error():
            return schema.PromptResponse(stop_reason=await self._thread(session_id).prompt(prompt))

    async def cancel(self, session_id: str, **_: Any) -> None:
        if thread := self._threads.get(session_id):
            thread.cancel()

    async def _open(self, cwd: str, resume: str | None, servers: McpServers) -> str:
        hub, root = self._hub, Path(cwd)
        launch = replace(hub.launch, directory=root, resume_id=resume)
        with _as_request_error():
            if not (root.is_absolute() and root.is_dir()):
                raise UsageError(f"cwd must be a folder's absolute path, and {cwd[:200]} is not.")
            with _settings_for(servers, root) as flags:
                hosted = await hub.open(launch, **flags)
        thread = self._threads.setdefault(hosted.id, Thread(hosted, self._editor))
        self._offers.add(offer := asyncio.create_task(_offer_commands(thread)))
        offer.add_done_callback(self._offers.discard)
        return hosted.id

    def _thread(self, session_id: str) -> Thread:
        if session_id not in self._threads:
            raise RequestError.session_not_found(session_id)
        return self._threads[session_id]


async def _offer_commands(thread: Thread) -> None:
    """An editor has no place for an update until it has been told the session's id."""
    await asyncio.sleep(_AFTER_THE_REPLY_SECONDS)
    with suppress(ConnectionError):
        await thread.offer_commands()


@contextmanager
def _settings_for(servers: McpServers, root: Path) -> Iterator[dict[str, object]]:
    """The editor's MCP servers join the user's own, by a file that is read as the session opens."""
    entries: dict[str, object] = {}
    for server in servers or ():
        if isinstance(server, schema.McpServerStdio):
            env = {each.name: each.value for each in server.env}
            started = {"command": server.command, "args": server.args, "cwd": str(home())}
            entries[server.name] = started | {"env": env}
        elif isinstance(server, schema.HttpMcpServer):
            headers = {each.name: each.value for each in server.headers}
            entries[server.name] = {"url": server.url, "headers": headers, "cwd": str(home())}
    if not entries:
        yield {}
        return
    with tempfile.TemporaryDirectory(prefix="stilts-acp-") as folder:
        (path := Path(folder, "mcp.json")).write_text(json.dumps({"mcpServers": entries}))
        own = load_config(root).config.extensions.mcp_files
        yield {"extensions.mcp_files": (str(path), *own)}


@contextmanager
def _as_request_error() -> Iterator[None]:
    try:
        yield
    except (StiltsError, OSError) as error:
        code = _INVALID_PARAMS if isinstance(error, UsageError) else _INTERNAL_ERROR
        raise RequestError(code, str(error)) from None
