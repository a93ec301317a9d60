"""Limits on a run, and the switches for its aids."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from stilts.core.errors import UsageError
from stilts.core.model import Usage
from stilts.core.settings import Settings

Guidance = Literal["auto", "guided", "free"]

Aid = Literal[
    "repeated-calls",
    "repetition",
    "unfinished",
    "claims",
    "orders",
    "checks",
    "citations",
    "named-files",
    "evidence",
    "catalog",
    "extensions",
    "survey",
    "keywords",
    "rerank",
    "grounding",
    "second-route",
    "follow-ups",
    "value-hints",
    "lead-in",
    "verify",
    "coverage",
    "mutations",
    "naturalness",
    "compaction",
    "summary",
    "working-set",
    "recall",
]


class AgentProfile(Settings):
    """A named agent. What it leaves out is as in the session."""

    description: str = ""
    model: str = ""
    prompt: str = ""
    tools: tuple[str, ...] = ("*",)
    max_steps: int = Field(default=0, ge=0)


def profile_named(name: str, profiles: Mapping[str, AgentProfile]) -> AgentProfile:
    if name not in profiles:
        known = f"There are: {', '.join(profiles)}." if profiles else "None is set up."
        raise UsageError(f"There is no [agents.{name[:40]}] in the settings. {known}")
    return profiles[name]


class AgentSettings(Settings):
    max_steps: int = Field(
        default=25, ge=1, description="Model replies in one run; the last one must answer."
    )
    max_seconds: float = Field(
        default=1800, gt=0, description="After this long, a run must answer with what it has."
    )
    child_steps: int = Field(default=12, ge=1, description="Model replies of one child agent.")
    child_seconds: float = Field(
        default=600, gt=0, description="After this long, a child agent must answer."
    )
    thinking_tokens: int = Field(
        default=2048, ge=1, description="Thinking in one reply, before it is brought to an end."
    )
    max_nudges: int = Field(
        default=3, ge=0, description="Unusable replies in a row that are sent back to the model."
    )
    repair_seconds: float = Field(
        default=90, gt=0, description="How long a guided repair goes on trying candidates."
    )
    distil: bool = Field(
        default=False, description="Have the model note what each long result says, in a line."
    )
    input_price: float = Field(default=0, ge=0, description="Of a million uncached prompt tokens.")
    cached_price: float = Field(default=0, ge=0, description="Of a million cached prompt tokens.")
    output_price: float = Field(default=0, ge=0, description="Of a million output tokens.")
    without: tuple[Aid, ...] = Field(
        default=(), description="Aids to turn off, to measure what they are worth."
    )

    def uses(self, aid: Aid) -> bool:
        return aid not in self.without

    def cost_of(self, usage: Usage) -> float:
        return (
            (usage.prompt_tokens - usage.cached_tokens) * self.input_price
            + usage.cached_tokens * self.cached_price
            + usage.output_tokens * self.output_price
        ) / 1e6
