"""Calling a tool in a test, without a session."""

import os
from pathlib import Path

from stilts.knowledge.documents.library import Library
from stilts.knowledge.index import Index
from stilts.knowledge.memory.store import Memories
from stilts.safety.sandbox import Sandbox
from stilts.safety.settings import CommandSettings
from stilts.tools.context import ToolContext
from stilts.workspace.paths import Workspace


def tool_context(root, settings=None, *, commands=None, emit=None, **fields):
    """A context for the folder `root`, with workspace `settings` and `commands` settings."""
    workspace = Workspace(root, settings)
    sandbox = Sandbox(workspace.root, commands or CommandSettings())
    home = Path(os.environ["STILTS_HOME"])
    index = Index(workspace, home / "index")
    memory = Memories(home, workspace.root)
    library, emit = Library(home / "documents"), emit or (lambda event: None)
    return ToolContext(workspace, sandbox, index, emit, memory, library, home, **fields)


async def call(tool, context, /, **arguments):
    """Validate, plan and run one call. A refusal raises `ToolError`."""
    action = await tool.prepare(context, tool.arguments.validate(arguments))
    return await action.run()
