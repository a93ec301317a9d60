"""The memory guard, for the models of an Ollama on this machine."""

from collections.abc import Sequence

from stilts.models.ollama.client import OllamaClient
from stilts.models.ollama.entries import Listed, Running
from stilts.runtime.settings import RuntimeSettings


def is_same(one: str, other: str) -> bool:
    return one.lower().removesuffix(":latest") == other.lower().removesuffix(":latest")


def refusal_for_listed(model: Listed, running: Sequence[Running], settings: RuntimeSettings) -> str:
    """Ollama unloads what it is running to make room, so that memory counts as free."""
    from stilts.runtime.planning.guard import refusal_for_size

    if model.remote_host or any(is_same(each.name, model.name) for each in running):
        return ""
    return refusal_for_size(model.size, settings, reclaimable=sum(each.size for each in running))


async def refusal_for_name(name: str, client: OllamaClient, settings: RuntimeSettings) -> str:
    """This is on the path of every launch, where a loaded model costs one small request."""
    if not settings.memory_guard:
        return ""
    running = await client.running()
    if any(is_same(each.name, name) for each in running):
        return ""
    named = (model for model in await client.tags() if is_same(model.name, name))
    return next((refusal_for_listed(model, running, settings) for model in named), "")
