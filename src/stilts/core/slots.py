"""Managing a session's prompt cache by hand."""

from typing import Protocol, runtime_checkable

from stilts.core.model import Request


@runtime_checkable
class SlotControl(Protocol):
    """Each method gives one line for the user, or raises `ModelError` with one."""

    async def slot_status(self) -> str: ...

    async def warm_base(self, base: Request) -> str:
        """Cache and save the fixed prompt: a request that holds only its system message."""

    async def save_slot(self) -> str: ...

    async def restore_slot(self) -> str: ...

    async def erase_slot(self) -> str:
        """Empty the main slot, and forget the session's saved copy."""
