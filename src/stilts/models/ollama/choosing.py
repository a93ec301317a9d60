"""One of several texts, picked token by token as a grammar would pick it.

Ollama constrains only to JSON, and a quotation mark changes both the tokens and their odds.
"""

import random
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Protocol

Odds = Mapping[str, float]


class Oracle(Protocol):
    async def odds_after(self, text: str) -> Odds:
        """The likeliest tokens to follow the text, with no constraint."""

    async def quoted(self, choices: Sequence[str]) -> str:
        """The choice that the model makes when it must write one as a JSON string."""


async def choose(
    oracle: Oracle, choices: Sequence[str], temperature: float, seed: int | None
) -> tuple[str, list[Odds]]:
    """The choice, and the odds at each of its tokens until no rival was left."""
    left, written, chance = list(dict.fromkeys(choices)), "", random.Random(seed)
    steps: list[Odds] = []
    while not steps or len(left) > 1:
        steps.append(await oracle.odds_after(written))
        if allowed := _allowed(steps[-1], [choice.removeprefix(written) for choice in left]):
            token = _sample(allowed, temperature, chance)
        else:  # Every choice is too unlikely to be among the odds.
            token = _common_start(left).removeprefix(written)
            if not token.strip() and written not in left:
                return (await oracle.quoted(left) if len(left) > 1 else left[0]), steps
        if not token:
            return written, steps
        written += token
        left = [choice for choice in left if choice.startswith(written)]
    return left[0], steps


def _allowed(odds: Odds, rests: Sequence[str]) -> dict[str, float]:
    """The tokens that go on with a choice. An empty one ends a choice that is already whole."""
    allowed = {t: p for t, p in odds.items() if t and any(rest.startswith(t) for rest in rests)}
    if "" in rests:
        allowed[""] = max((p for token, p in odds.items() if token not in allowed), default=0)
    return {token: p for token, p in allowed.items() if p > 0}


def _common_start(texts: Sequence[str]) -> str:
    agreed = takewhile(lambda column: len(set(column)) == 1, zip(*texts, strict=False))
    return "".join(column[0] for column in agreed)


def _sample(odds: Odds, temperature: float, chance: random.Random) -> str:
    best = max(odds, key=odds.__getitem__)
    if not temperature:
        return best
    weights = [(p / odds[best]) ** (1 / temperature) for p in odds.values()]
    return chance.choices(list(odds), weights)[0]
