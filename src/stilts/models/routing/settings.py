"""What Stilts may choose by itself."""

from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import Field

from stilts.core.settings import NEEDS_TRUST, Settings


class RoutingSettings(Settings):
    manual_only: Annotated[tuple[str, ...], NEEDS_TRUST] = Field(
        default=(), description="Models that are used only when named; `*` stands for any text."
    )
    helper: Annotated[str, NEEDS_TRUST] = Field(
        default="", description="The model for side jobs; empty means the conversation's own."
    )
    vision: Annotated[str, NEEDS_TRUST] = Field(
        default="", description="The model for images; empty means the conversation's own."
    )
    escalate: bool = Field(
        default=True, description="When routing, give a turn that fails a check to a larger model."
    )
    llama_url: Annotated[str, NEEDS_TRUST] = Field(
        default="http://127.0.0.1:8080", description="Where your own llama-server is looked for."
    )

    def is_manual_only(self, name: str) -> bool:
        """A pattern may leave out the model's prefix, its owner and its tag."""
        prefix, _, rest = name.lower().partition(":")
        whole, tag = rest.rsplit(":", 1) if ":" in rest else (rest, "latest")
        short = whole.rpartition("/")[2]
        return any(
            # The prefix is no part of the name, or `*llama*` would take in all of Ollama's.
            fnmatchcase(spelling, pattern.lower().removeprefix(f"{prefix}:"))
            for stem in (whole, short, short.removesuffix("-gguf"))
            for spelling in (stem, f"{stem}:{tag}")
            for pattern in self.manual_only
        )
