"""Gathering the tools that a session, or `stilts tool`, can call."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import replace
from pathlib import Path

from stilts.agent.context.tools import SessionTools
from stilts.agent.delegating import Delegate, delegate_tool
from stilts.agent.executor import Toolbox
from stilts.agent.gate import Gate
from stilts.agent.inbox import Inbox
from stilts.agent.talking import UserTools
from stilts.app.documents import document_tools
from stilts.app.extensions import open_catalog
from stilts.app.home import home
from stilts.app.runtime import runtime_tools
from stilts.app.settings import Config
from stilts.core.events import Emit
from stilts.knowledge.documents.library import Library
from stilts.knowledge.index import Index
from stilts.knowledge.media.reading import MediaReader
from stilts.knowledge.memory.store import Memories
from stilts.knowledge.web.web import Web
from stilts.safety.approvals import Approvals, Questions
from stilts.safety.permissions import Permissions
from stilts.safety.sandbox import Sandbox
from stilts.store.log import Log
from stilts.tools.builtin import TOOLS
from stilts.tools.context import ToolContext
from stilts.tools.media import media_tools
from stilts.tools.tool import Tool
from stilts.workspace.paths import Workspace
from stilts.workspace.undo import History

_FOREMOST = (
    *("read_file", "search_code", "list_files", "edit_file", "write_file", "run_shell"),
    *("search_index", "verify", "batch_edit", "run_python", "query_table", "document_ingest"),
    *("web_search", "fetch_url", "ask_user", "plan", "delegate", "shell"),
)
"""A request declares the first few tools and names the next dozen. The rest are searched for."""


def open_history(
    root: Path, config: Config, state: Path | None = None, session: str = ""
) -> History:
    return History(Workspace(root, config.workspace), (state or home()) / "snapshots", session)


@asynccontextmanager
async def open_toolbox(
    root: Path,
    config: Config,
    emit: Emit,
    state: Path | None = None,
    log: Log | None = None,
    delegate: Delegate | None = None,
) -> AsyncIterator[Toolbox]:
    workspace, state = Workspace(root, config.workspace), state or home()
    async with AsyncExitStack() as stack:
        index = stack.enter_context(closing(Index(workspace, state / "index", config.index)))
        sandbox = Sandbox(workspace.root, config.commands, private=[home()])
        stack.push_async_callback(sandbox.aclose)
        sandbox.jobs.watch = open_history(root, config, state).watch
        memory = Memories(state, workspace.root, config.memory, config.index)
        permissions = Permissions(config.permissions, home() / "consents")
        gate = Gate(config.approve, permissions, Approvals(emit), home())
        inbox, questions = Inbox(), Questions(emit)
        library = Library(state / "documents", config.documents.max_ocr_pages)
        context = ToolContext(
            workspace,
            sandbox,
            index,
            emit,
            memory,
            library,
            state,
            Web(config.web, state / "web"),
            attachments=lambda: log.attachments if log else {},
            interrupt=inbox.report,
        )
        tools = (
            *TOOLS,
            *document_tools(config, state, log),
            *UserTools(log, questions, state).tools,
            delegate_tool(config.agents, delegate),
            *media_tools(MediaReader(config.media, config.runtime, home(), state)),
            *SessionTools(log, state, workspace.root).tools,
            *runtime_tools(config),
        )
        catalog = await stack.enter_async_context(open_catalog(_in_order(tools), context, config))
        catalog = replace(catalog, admits=lambda tool: gate.rule(tool) != "off")
        history = open_history(root, config, state, log.session_id if log else "")
        yield Toolbox(catalog, context, history, gate, questions, inbox)


def idle_rules(toolbox: Toolbox) -> list[str]:
    """A warning for each rule that fits no tool, since the user believes that it holds."""
    catalog = toolbox.catalog
    names = [name for tool in catalog.known for name in (tool.name, *tool.aliases)]
    names += [catalog.finder.name, *(source.name for source in catalog.extensions.sources)]
    return [
        f"The rule for {pattern} in permissions.tools fits no tool. See `stilts tools`."
        for pattern in toolbox.gate.permissions.rules
        # A server's tools are not known until it starts.
        if not ("__" in pattern or "*" in pattern or pattern in names)
    ]


def _in_order(tools: Sequence[Tool]) -> list[Tool]:
    ranks = {name: rank for rank, name in enumerate(_FOREMOST)}
    return sorted(tools, key=lambda tool: ranks.get(tool.name, len(ranks)))
