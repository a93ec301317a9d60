"""Settings for recordings."""

from typing import Annotated, Literal

from pydantic import Field

from stilts.core.settings import NEEDS_TRUST, Settings


class MediaSettings(Settings):
    model: Annotated[str, NEEDS_TRUST] = Field(
        default="openai/whisper-small",
        description="The Whisper model: a Hugging Face repository, or a folder.",
    )
    language: str = Field(
        default="", description="The spoken language, such as en or de; empty detects it."
    )
    device: Literal["cpu", "cuda"] = Field(
        default="cpu", description="Where speech is transcribed: cpu or cuda."
    )
