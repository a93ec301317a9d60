"""Which candidates really bear on a request. Most requests should recall nothing."""

from collections.abc import Iterable, Mapping

from stilts.knowledge.memory.memory import Memory
from stilts.knowledge.memory.settings import MemorySettings
from stilts.knowledge.query import Query
from stilts.knowledge.words import searchable, terms

_ENOUGH = 0.45
_ENOUGH_WITH_TWO_WORDS = 0.3
_SHARE_OF_BEST = 0.6
_OLD = 0.8


def best_matches(
    query: Query,
    candidates: Iterable[Memory],
    cosines: Mapping[int, float],
    settings: MemorySettings,
) -> list[Memory]:
    scores = {}
    for memory in candidates:
        overlap, cosine = _overlap(query, memory), cosines.get(memory.id, 0)
        if overlap or cosine >= settings.min_similarity:
            trust = (3 + memory.confidence) / 4
            age = _OLD if memory.is_old(settings.old_after_days) else 1
            scores[memory] = (max(overlap, cosine) + min(overlap, cosine) / 4) * trust * age
    floor = _SHARE_OF_BEST * max(scores.values(), default=0)
    ranked = sorted(scores, key=lambda memory: (-scores[memory], -memory.id))
    return [memory for memory in ranked if scores[memory] >= floor]


def _overlap(query: Query, memory: Memory) -> float:
    """The share of the request that the memory holds, or 0 if that may be chance.

    A long request is mostly about other things, so there the share of the memory counts too.
    """
    present = query.terms.keys() & searchable(memory.text).split()
    coverage = query.coverage(present)
    shared = sum(
        any(concept.forms[term].is_same_word for term in present & concept.forms.keys())
        for concept in query.concepts
        if not (concept.optional or present.isdisjoint(concept.forms))
    )
    if shared < 2:
        return coverage if coverage >= _ENOUGH else 0
    own = set(terms(memory.content))
    share = max(coverage, len(own & query.terms.keys()) / max(len(own), 1))
    return share if share >= _ENOUGH_WITH_TWO_WORDS else 0
