"""An agent harness that gets real work out of small local language models.

The names in `__all__` are the public API. Each is imported when it is first used.
"""

import importlib
import os
from typing import TYPE_CHECKING

# ONNX Runtime, under OCR, embeddings and transcription, reports to its maker unless told not to.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = [
    "Answer",
    "Chat",
    "Effect",
    "Question",
    "Result",
    "Run",
    "Session",
    "StiltsError",
    "Task",
    "ToolContext",
    "ToolError",
    "adapter",
    "choose",
    "commands",
    "events",
    "extract",
    "open_session",
    "playbook",
    "tool",
    "write",
]

if TYPE_CHECKING:
    from stilts.agent.narrow import Question, choose, extract, write
    from stilts.agent.playbooks.steps.task import Task
    from stilts.agent.run import Answer, Run
    from stilts.app.plugins import playbook
    from stilts.core import commands, events
    from stilts.core.adapter import Chat, adapter
    from stilts.core.errors import StiltsError, ToolError
    from stilts.core.tool import Effect
    from stilts.frontends.api import Result, Session, open_session
    from stilts.tools.context import ToolContext
    from stilts.tools.extensions.plugins import tool
else:
    _HOMES = {
        "agent.narrow": ("Question", "choose", "extract", "write"),
        "agent.playbooks.steps.task": ("Task",),
        "agent.run": ("Answer", "Run"),
        "app.plugins": ("playbook",),
        "core.adapter": ("Chat", "adapter"),
        "core.errors": ("StiltsError", "ToolError"),
        "core.tool": ("Effect",),
        "frontends.api": ("Result", "Session", "commands", "events", "open_session"),
        "tools.context": ("ToolContext",),
        "tools.extensions.plugins": ("tool",),
    }

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f"stilts.{home}"), name)
        raise AttributeError(f"module 'stilts' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
