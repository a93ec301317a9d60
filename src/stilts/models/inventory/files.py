"""GGUF files as entries of the inventory."""

import asyncio
import math
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from stilts.core.errors import ModelError
from stilts.core.events import ModelEntry
from stilts.models.inventory.sources import Sources
from stilts.runtime.embedded import EmbeddedServer
from stilts.runtime.header import read_contents
from stilts.runtime.library import InstalledModel
from stilts.runtime.planning.guard import refusal
from stilts.runtime.projectors import projector_of

CANNOT_CHAT = "It cannot chat."

_SIGNS = {
    "tools": ("tools", "tool_calls", ".Tools"),
    "thinking": ("<think>", "[THINK]", "enable_thinking", "reasoning_effort"),
}


async def installed_models(sources: Sources) -> list[ModelEntry]:
    return [await installed_model(model, sources) for model in sources.library.list()]


async def installed_model(model: InstalledModel, sources: Sources) -> ModelEntry:
    entry = await model_file(model.path, sources)
    return entry.model_copy(update={"name": model.name, "quant": model.quant, "size": model.size})


async def model_file(path: Path, sources: Sources) -> ModelEntry:
    """A file that the embedded server would load, in place of the one that it has."""
    server = EmbeddedServer(sources.home, sources.runtime)
    status = await server.status()
    is_running = bool(status and status.path == path.absolute())
    held = sum(server.held())
    entry = ModelEntry(
        name=str(path),
        server="embedded",
        location="remote" if sources.workers_elsewhere else "local",
        destination=sources.workers_elsewhere,
        running=is_running,
        memory=held if is_running else 0,
    )
    guard = partial(refusal, path, sources.context_window, sources.runtime, reclaimable=held)
    sees = projector_of(path) is not None and sources.runtime.backend != "llama-cli"
    return await asyncio.to_thread(with_facts_of, path, entry, guard, sees=sees)


def with_facts_of(
    path: Path,
    entry: ModelEntry,
    guard: Callable[[], str],
    *,
    template: str = "",
    sees: bool = False,
) -> ModelEntry:
    """`guard` says why it would not fit. A server may use `template` in place of the file's."""
    try:
        fields, tensors = read_contents(path)
        capabilities = _capabilities(fields, template)
        unavailable = "" if "completion" in capabilities else CANNOT_CHAT
        if not (unavailable or entry.running):
            unavailable = guard()
    except ModelError as error:
        return entry.model_copy(update={"path": str(path), "unavailable": str(error)})
    architecture = fields["general.architecture"]
    facts = {
        "path": str(path),
        "architecture": architecture,
        "capabilities": (*capabilities, "vision") if sees else capabilities,
        "parameters": sum(math.prod(tensor.shape) for tensor in tensors),
        "size": path.stat().st_size,
        "context_window": fields.get(f"{architecture}.context_length", 0),
        "unavailable": unavailable,
    }
    return entry.model_copy(update=facts)


def template_capabilities(template: str) -> tuple[str, ...]:
    shown = (name for name, signs in _SIGNS.items() if any(sign in template for sign in signs))
    return ("completion", *shown)


def _capabilities(fields: Mapping[str, Any], template: str) -> tuple[str, ...]:
    if f"{fields['general.architecture']}.pooling_type" in fields:
        return ("embedding",)
    return template_capabilities(template or str(fields.get("tokenizer.chat_template", "")))
