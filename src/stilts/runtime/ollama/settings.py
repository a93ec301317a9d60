"""Which Ollama server Stilts uses, and how."""

from typing import Annotated

from pydantic import Field

from stilts.core.settings import NEEDS_TRUST, Settings


class OllamaSettings(Settings):
    dedicated: Annotated[bool, NEEDS_TRUST] = Field(
        default=False, description="Run an Ollama server for Stilts alone, with a log."
    )
    port: Annotated[int, NEEDS_TRUST] = Field(
        default=11433, ge=1, le=65535, description="The dedicated server's loopback port."
    )
    program: Annotated[str, NEEDS_TRUST] = Field(
        default="ollama", min_length=1, description="The program that starts a server."
    )
    keep_alive_seconds: int = Field(
        default=1800,
        ge=-1,
        le=2**31,
        description="A model is unloaded after this long without a request; -1 is never.",
    )
