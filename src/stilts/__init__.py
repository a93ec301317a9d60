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
    "Effect",
    "Result",
    "Run",
    "Session",
    "StiltsError",
    "Task",
    "ToolContext",
    "ToolError",
    "commands",
    "events",
    "open_session",
    "tool",
]

if TYPE_CHECKING:
    from stilts.agent.playbooks.steps.task import Task
    from stilts.agent.run import Answer, Run
    from stilts.core import commands, events
    from stilts.core.errors import StiltsError, ToolError
    from stilts.core.tool import Effect
    from stilts.frontends.api import Result, Session, open_session
    from stilts.tools.context import ToolContext
    from stilts.tools.tool import tool
else:
    _HOMES = {
        "agent.playbooks.steps.task": ("Task",),
        "agent.run": ("Answer", "Run"),
        "core.errors": ("StiltsError", "ToolError"),
        "core.tool": ("Effect",),
        "frontends.api": ("Result", "Session", "commands", "events", "open_session"),
        "tools.context": ("ToolContext",),
        "tools.tool": ("tool",),
    }

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f"stilts.{home}"), name)
        raise AttributeError(f"module 'stilts' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
