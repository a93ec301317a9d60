"""How a model picks its tokens."""

from typing import Annotated, Any, Literal

from pydantic import Field

from stilts.core.settings import Settings


class Sampling(Settings):
    """A value left unset is not sent, so the server's default holds."""

    temperature: Annotated[float, Field(ge=0, le=2)] | Literal["model"] = Field(
        default=0.2,
        description="Randomness of replies; 0 takes the likeliest token, and `model` sends none.",
    )
    top_p: float | None = Field(
        default=None, gt=0, le=1, description="Sample from this top share of the probability."
    )
    top_k: int | None = Field(
        default=None, ge=0, description="Sample from this many of the likeliest tokens; 0 is all."
    )
    min_p: float | None = Field(
        default=None, ge=0, le=1, description="Skip tokens below this share of the best one's odds."
    )
    repeat_penalty: float | None = Field(
        default=None, gt=0, le=2, description="Penalty on recent tokens; 1 is none."
    )
    repeat_last_n: int | None = Field(
        default=None, ge=0, description="How many recent tokens that penalty looks at; 0 is none."
    )
    seed: int | None = Field(default=None, ge=0, lt=2**32, description="Seed for sampling.")
    max_tokens: int | None = Field(
        default=None, ge=1, description="Most tokens in one reply, thinking included."
    )

    @property
    def sent(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if value not in (None, "model")}
