"""What came of each attempt, and of all of them together."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self


@dataclass(frozen=True)
class Tokens:
    prompt: int = 0
    cached: int = 0
    output: int = 0

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(
            self.prompt + other.prompt, self.cached + other.cached, self.output + other.output
        )


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: dict[str, Any]
    status: str
    result: str


@dataclass(frozen=True)
class Attempt:
    id: str
    kind: str
    fault: str
    """Why it failed; empty when it passed."""
    seconds: float = 0
    status: str = ""
    answer: str = ""
    earlier_answers: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    checks: list[str] = field(default_factory=list)
    false_claim: bool = False
    falsely_checked: bool = False
    tokens: Tokens = Tokens()
    diff: str = ""
    calls: list[Call] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Score:
    passed: int
    attempts: int

    @classmethod
    def of(cls, attempts: Sequence[Attempt]) -> Self:
        return cls(sum(not attempt.fault for attempt in attempts), len(attempts))

    def __str__(self) -> str:
        return f"{self.passed}/{self.attempts}"


@dataclass(frozen=True)
class Summary:
    model: str
    score: Score
    kinds: dict[str, Score]
    false_claims: list[str]
    falsely_checked: list[str]
    tokens: Tokens
    median_seconds: float
    total_seconds: float

    @classmethod
    def of(cls, model: str, attempts: Sequence[Attempt]) -> Self:
        kinds = dict.fromkeys(attempt.kind for attempt in attempts)
        seconds = [attempt.seconds for attempt in attempts]
        return cls(
            model=model,
            score=Score.of(attempts),
            kinds={kind: Score.of([a for a in attempts if a.kind == kind]) for kind in kinds},
            false_claims=[attempt.id for attempt in attempts if attempt.false_claim],
            falsely_checked=[attempt.id for attempt in attempts if attempt.falsely_checked],
            tokens=sum((attempt.tokens for attempt in attempts), Tokens()),
            median_seconds=round(statistics.median(seconds), 1),
            total_seconds=round(sum(seconds), 1),
        )
