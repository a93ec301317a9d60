"""How well a passage answers a question."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from stilts.knowledge.query import Query
from stilts.knowledge.words import searchable, terms

_BINDING = re.compile(
    r"""(\w++)["']?(?:: [^=\n]{1,60}=|[ \t]*+[=:,]|[ \t])[ \t]*+(?:[-"'\d]|[Tt]rue\b|[Ff]alse\b)"""
)

P = dict(
    name=3.0,
    about=1.5,
    place=1.0,
    body=0.7,
    k=1.5,
    b=0.5,
    usual=60,
    cov=1.0,
    named=0.5,
    kind=0.25,
    prose=0.8,
    bound=0.5,
    const=0.1,
    head=0.0,
    again=0.7,
    floor=0.3,
    fplace=2,
    tf=0.5,
    syn=0.6,
    mod=0.25,
)


class Terms(NamedTuple):
    """A passage's searchable terms, by where they stand."""

    name: str
    about: str
    """Its signature and summary."""
    place: str
    """Its path and the definitions that enclose it."""
    body: str


@dataclass(frozen=True)
class Field:
    counts: Counter[str]
    weight: float
    usual_length: float


def relevance(query: Query, fields: Sequence[Field]) -> float:
    """BM25F, in which a concept counts once, through the best of its forms."""
    counts: dict[str, float] = {}
    for field in fields:
        length = 1 - P["b"] + P["b"] * field.counts.total() / max(field.usual_length, 1)
        for term in field.counts.keys() & query.terms:
            counts[term] = (
                counts.get(term, 0) + field.weight * field.counts[term] ** P["tf"] / length
            )
    found = sum(
        max(
            (c.forms[t].worth * n / (n + P["k"]) for t, n in counts.items() if t in c.forms),
            default=0,
        )
        for c in query.concepts
    )
    return found * (P["floor"] + query.coverage(counts)) ** P["cov"]


def score(query: Query, found: Terms, name: str, kind: str, text: str) -> tuple[float, float]:
    """A passage's score and coverage."""
    bags = [Counter(field.split()) for field in found]
    weights = (
        P["name"],
        P["about"],
        P["fplace"] if "module" in query.kinds else P["place"],
        P["body"],
    )
    value = relevance(query, list(map(Field, bags, weights, (4, 15, 6, P["usual"]))))
    own = terms(name)
    value *= 1 + P["named"] * sum(query.terms.get(t, 0) for t in own) / max(len(own), 1)
    value *= 1 + P["head"] * query.coverage([*bags[0], *bags[1], *bags[2]])
    if kind in query.kinds:
        value *= 1 + (P["mod"] if kind == "module" else P["kind"])
    if kind in ("text", "section"):
        value *= P["prose"]
    if not query.kinds & {"function", "class"}:
        value *= 1 + P["const"] * (kind == "constant")
        value *= 1 + P["bound"] * max(
            (
                query.coverage([*t, "default"])
                for t in (searchable(n).split() for n in set(_BINDING.findall(text)))
                if query.terms.keys() & t
            ),
            default=0,
        )
    return value, query.coverage(term for bag in bags for term in bag)
