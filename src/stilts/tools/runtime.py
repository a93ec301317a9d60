"""Tools that look at the model's own server. They are bound to a home and its settings."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from stilts.core.events import Emit
from stilts.core.tool import Effect
from stilts.runtime.settings import RuntimeSettings
from stilts.tools.context import ToolContext
from stilts.tools.tool import Tool

if TYPE_CHECKING:
    from stilts.runtime.subject import Subject

Probe = Literal["args", "first-request", "moe-sweep"]
_Model = Annotated[str, Field(description="an installed model or GGUF file, if not the current")]


async def run_probe(probe: Probe, subject: "Subject", counts: Sequence[int], emit: Emit) -> str:
    from stilts.models import timing

    if probe == "args":
        return await asyncio.to_thread(timing.launch_line, subject)
    if probe == "first-request":
        return f"{subject.name}: {await timing.first_request(subject, emit)}."
    return await timing.moe_sweep(subject, counts, emit)


class RuntimeTools:
    def __init__(self, home: Path, subject: Callable[[str], "Subject"]) -> None:
        """`subject` finds a model by its reference, or the current one by none."""
        self._home = home
        self._subject = subject

    @property
    def tools(self) -> tuple[Tool, ...]:
        return (
            Tool(self.runtime_status, Effect.READ),
            Tool(self.vram_plan, Effect.READ),
            Tool(self.runtime_probe, Effect.EXECUTE),
        )

    async def runtime_status(self, context: ToolContext) -> str:
        """Show the state of the local model server."""
        from stilts.runtime.embedded import EmbeddedServer
        from stilts.runtime.status import NOT_RUNNING

        return str(await EmbeddedServer(self._home, RuntimeSettings()).status() or NOT_RUNNING)

    def vram_plan(
        self,
        context: ToolContext,
        model: _Model = "",
        context_window: Annotated[int, Field(ge=0, le=2**31, description="tokens")] = 0,
    ) -> str:
        """Estimate the memory that a model needs, and propose settings that fit."""
        from stilts.runtime.planning.plan import plan

        subject = self._named(context, model)
        return str(plan(replace(subject, context_window=context_window or subject.context_window)))

    async def runtime_probe(
        self,
        context: ToolContext,
        probe: Probe,
        counts: Annotated[list[int], Field(max_length=16, description="for moe-sweep")]
        | None = None,
    ) -> str:
        """Show the server's launch line, or restart it to time a request or CPU expert counts."""
        # The server is outside the sandbox, so it loads only the model that the user chose.
        return await run_probe(probe, self._subject(""), counts or (), context.emit)

    def _named(self, context: ToolContext, model: str) -> "Subject":
        is_file = model.strip().lower().endswith(".gguf")
        return self._subject(str(context.workspace.existing(model.strip())) if is_file else model)
