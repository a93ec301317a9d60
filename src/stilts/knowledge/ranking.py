"""How well a passage answers a question.

The numbers were fitted on the tuning questions of bench/retrieval.toml, and rounded.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from stilts.knowledge.outline.symbols import CONSTRUCTORS
from stilts.knowledge.query import Query
from stilts.knowledge.words import searchable, terms

_SATURATION = 1.5
_LENGTH_EFFECT = 0.5
_COVERAGE_FLOOR = 0.3
_FIELDS = ((3.0, 4), (1.5, 15), (1.0, 6), (0.7, 60))
"""The weight and usual length of each field of `Terms`."""

_BINDING = re.compile(
    r"""\b(\w++)["']?(?:: [^=\n]{1,60}=|[ \t]*+[=:,]|[ \t])[ \t]*+"""
    r"""(?:[-"'\d]|[Tt]rue\b|[Ff]alse\b)"""
)
"""A name that is given a literal value."""


class Terms(NamedTuple):
    """A passage's searchable terms, by where they stand."""

    name: str
    about: str
    """Its signature and summary. Only the first passage of a long definition has them."""
    place: str
    """Its path and the definitions that enclose it."""
    body: str


@dataclass(frozen=True)
class Chunk:
    """A passage as it is stored."""

    start: int
    end: int
    text: str
    symbol: str
    kind: str
    signature: str
    summary: str
    terms: Terms


@dataclass(frozen=True)
class Field:
    counts: Counter[str]
    weight: float
    usual_length: float


def relevance(query: Query, fields: Sequence[Field]) -> float:
    """BM25F, in which a concept counts once, through the best of its forms."""
    counts: dict[str, float] = {}
    for field in fields:
        length = 1 + _LENGTH_EFFECT * (field.counts.total() / max(field.usual_length, 1) - 1)
        for term in field.counts.keys() & query.terms:
            weighted = field.weight * math.sqrt(field.counts[term]) / length
            counts[term] = counts.get(term, 0) + weighted
    found = sum(
        max(
            (c.forms[t].worth * n / (n + _SATURATION) for t, n in counts.items() if t in c.forms),
            default=0,
        )
        for c in query.concepts
    )
    return found * (_COVERAGE_FLOOR + query.coverage(counts))


def score(query: Query, chunk: Chunk) -> tuple[float, float]:
    """A passage's score and coverage."""
    name, about, place, body = bags = [Counter(field.split()) for field in chunk.terms]
    fields = [Field(bag, *sizes) for bag, sizes in zip(bags, _FIELDS, strict=True)]
    summary = terms(chunk.summary) if about else []
    lift = (
        0.8 * query.coverage(name)
        + 0.7 * query.coverage([*name, *about, *place])
        + 0.6 * sum(query.terms.get(term, 0) for term in summary) / max(len(summary), 1)
        + 0.65 * query.adjacency(terms(chunk.text))
        + _kind_lift(query, chunk)
    )
    coverage = query.coverage([*name, *about, *place, *body])
    return relevance(query, fields) * math.exp(lift), coverage


def _kind_lift(query: Query, chunk: Chunk) -> float:
    """How well a passage suits a question about a definition, a file, or else a value."""
    if query.kinds & {"function", "class"}:
        return _definition_lift(query, chunk)
    if "module" in query.kinds:
        return 0.5 * (chunk.kind == "module")
    bound = (searchable(name).split() for name in set(_BINDING.findall(chunk.text)))
    best = max(
        (query.coverage([*name, "default"]) for name in bound if query.terms.keys() & name),
        default=0,
    )
    return 1.2 * best + 0.45 * (chunk.kind in ("constant", "key"))


def _definition_lift(query: Query, chunk: Chunk) -> float:
    scope, _, name = chunk.symbol.rpartition(".")
    lift = (
        0.8 * (chunk.kind in query.kinds)
        - 0.45 * (chunk.kind not in ("function", "method", "class"))
        - 0.65 * (not chunk.terms.about)
    )
    if "function" in query.kinds:
        lift += 0.6 * (chunk.kind == "function" and not scope) - 0.5 * (name in CONSTRUCTORS)
    return lift
