"""Putting the cache's keeper on a session's model, and the `slot` commands that reach it."""

from stilts.agent.session import Session
from stilts.app.home import home
from stilts.app.settings import Config
from stilts.core.errors import ModelError, UsageError
from stilts.core.events import Emit
from stilts.core.model import Model
from stilts.core.slots import SlotControl
from stilts.models.cache.keeper import Keeper
from stilts.models.cache.model import CachedModel, WatchedModel
from stilts.models.cache.shelf import Shelf
from stilts.models.llama import LlamaModel
from stilts.runtime.slots import SlotFiles

ACTIONS = ("status", "warm-base", "save", "restore", "erase")


def with_cache(
    model: Model, config: Config, session: str, emit: Emit, *, resumable: bool, lane: int = 0
) -> Model:
    if not isinstance(model, LlamaModel):
        return WatchedModel(model, emit)
    model.lane = lane % model.capabilities.parallel
    if model.lane:  # Only the first pair of slots is saved and restored.
        return WatchedModel(model, emit)
    local = not model.name.startswith("llama:")

    async def is_up() -> bool:
        if not local:
            return True
        from stilts.runtime.embedded import EmbeddedServer

        return EmbeddedServer(home(), config.runtime).serves(model.name, config.context_window)

    files = SlotFiles(home(), config.runtime.slot_disk_mib * 2**20)
    shelf = Shelf(model.slot_server, files, model.capabilities.slots, local=local)
    keeper = Keeper(model, shelf, session, emit, resumable=resumable, is_up=is_up)
    return CachedModel(model, keeper, emit)


async def slot_command(session: Session, action: str) -> str:
    """Do one of `ACTIONS` between runs, and give a line that says what came of it."""
    if action not in ACTIONS:
        raise UsageError(f"There is no slot action {action!r}. Use {', '.join(ACTIONS)}.")
    model = await session.model()
    if not isinstance(model, SlotControl):
        raise ModelError(f"{model.name} has no slots to manage. They need a llama.cpp server.")
    if action == "warm-base":
        return await model.warm_base(session.setup.request(fixed_only=True))
    commands = {
        "status": model.slot_status,
        "save": model.save_slot,
        "restore": model.restore_slot,
        "erase": model.erase_slot,
    }
    return await commands[action]()
