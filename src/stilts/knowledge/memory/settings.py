"""Settings of the long-term memory."""

from typing import Annotated

from pydantic import Field

from stilts.core.settings import NEEDS_TRUST, Settings


class MemorySettings(Settings):
    matches: int = Field(default=3, ge=1, le=20, description="The most that one recall brings.")
    min_similarity: float = Field(
        default=0.5, gt=0, le=1, description="The cosine at which a vector alone makes a match."
    )
    old_after_days: int = Field(
        default=180, ge=1, description="A memory unconfirmed for this long is marked as old."
    )
    review: Annotated[bool, NEEDS_TRUST] = Field(
        default=False, description="After substantial work, store lessons that the record supports."
    )
