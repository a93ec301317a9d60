"""Matching a question against texts that are in no index."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence

from stilts.knowledge.query import Query
from stilts.knowledge.ranking import Field, relevance
from stilts.knowledge.words import searchable, terms

__all__ = ["match", "rank", "terms"]


def rank(query: str, texts: Sequence[str]) -> list[tuple[int, float, float]]:
    """The position, score and coverage of each text that matches at all, best first."""
    bags = [Counter(searchable(text).split()) for text in texts]
    question = Query(query, _Vocabulary(bags))
    usual = sum(bag.total() for bag in bags) / max(len(bags), 1)
    scored = [
        (position, relevance(question, [Field(bag, 1, usual)]), question.coverage(bag))
        for position, bag in enumerate(bags)
    ]
    return sorted((entry for entry in scored if entry[1]), key=lambda entry: -entry[1])


def match(query: str, text: str) -> float:
    """The share of the query's content words that a text matches, from 0 to 1."""
    return next((coverage for _, _, coverage in rank(query, [text])), 0.0)


class _Vocabulary:
    def __init__(self, bags: Sequence[Counter[str]]) -> None:
        self.size = len(bags)
        self._frequencies = Counter(term for bag in bags for term in bag)
        self._sorted = sorted(self._frequencies)

    def frequency(self, term: str) -> int:
        return self._frequencies[term]

    def starting_with(self, prefix: str) -> Iterable[str]:
        first, last = (bisect_left(self._sorted, p) for p in (prefix, prefix + "\U0010ffff"))
        return self._sorted[first:last]
