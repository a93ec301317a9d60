"""A question as concepts, each with the terms that may stand for it in a collection of texts."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import pairwise, product
from typing import Protocol

from stilts.knowledge import lexicon
from stilts.knowledge.words import is_stop_word, parts, stem, words

MAX_CONCEPTS = 40

# How far each kind of stand-in is believed, where the word itself is 1.
_ABBREVIATION = 0.9
_SYNONYM = 0.6
_SHARED_START = 0.45
_FRAME = 0.3


class Vocabulary(Protocol):
    """The terms of a collection of texts."""

    @property
    def size(self) -> int:
        """How many texts there are."""

    def frequency(self, term: str) -> int:
        """How many texts hold the term."""

    def starting_with(self, prefix: str) -> Iterable[str]: ...


@dataclass(frozen=True)
class Form:
    """A term that stands for a concept."""

    belief: float
    worth: float
    """The belief, times the rarity of the term or of the concept, whichever is lower."""

    @property
    def is_same_word(self) -> bool:
        return self.belief >= _ABBREVIATION


@dataclass(frozen=True)
class Concept:
    word: str
    weight: float
    optional: bool
    forms: Mapping[str, Form]


class Query:
    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._frequency = cache(vocabulary.frequency)
        spoken = [part for word in words(text) for part in parts(word)]
        content = list({stem(p): p for p in spoken if not is_stop_word(p)}.values())[:MAX_CONCEPTS]
        optional = {word for word in content if stem(word) in _optional_terms()}
        if len(optional) == len(content):
            optional.clear()
        joined = _joined(spoken, set(content))
        self.concepts = [self._concept(word, joined[word], word in optional) for word in content]
        self.kinds = {k for k, names in lexicon.KIND_WORDS.items() if {*names.split()} & {*spoken}}
        forms = sorted((f.belief, t) for c in self.concepts for t, f in c.forms.items())
        self.terms = {term: belief for belief, term in forms}
        self._required = [concept for concept in self.concepts if not concept.optional]
        self._positions = {
            term: position
            for position, concept in enumerate(self._required)
            for term, form in concept.forms.items()
            if form.belief >= _SYNONYM
        }

    @property
    def unknown_words(self) -> list[str]:
        return [concept.word for concept in self._required if not concept.forms]

    def frequency(self, term: str) -> int:
        return self._frequency(term)

    def coverage(self, present: Iterable[str]) -> float:
        """The share of the question, weighted by rarity, that some terms account for."""
        terms = self.terms.keys() & present
        found = total = 0.0
        for concept in self._required:
            belief = max((concept.forms[t].belief for t in terms if t in concept.forms), default=0)
            found += concept.weight * math.sqrt(belief)
            total += concept.weight
        return found / total if total else 0.0

    def adjacency(self, sequence: Iterable[str]) -> float:
        """The share of the question's neighbouring words that are neighbours here too."""
        positions = (self._positions.get(term, -2) for term in sequence)
        pairs = {min(pair) for pair in pairwise(positions) if abs(pair[0] - pair[1]) == 1}
        return len(pairs) / max(len(self._required) - 1, 1)

    def _concept(self, word: str, joined: Mapping[str, float], optional: bool) -> Concept:
        term = stem(word)
        beliefs = {} if optional else dict.fromkeys(self._sharing_start(word), _SHARED_START)
        beliefs |= {**_related().get(term, {}), **joined, term: 1.0}
        beliefs = {form: belief for form, belief in beliefs.items() if self.frequency(form)}
        same = [form for form, belief in beliefs.items() if belief >= _ABBREVIATION]
        weight = self._rarity(max(map(self.frequency, same), default=0)) * (
            _FRAME if optional else 1
        )
        forms = {
            form: Form(belief, belief * min(weight, self._rarity(self.frequency(form))))
            for form, belief in beliefs.items()
        }
        return Concept(word, weight, optional, forms)

    def _sharing_start(self, word: str) -> list[str]:
        """Terms that abbreviate the word, extend it, or inflect it as the stemmer cannot."""
        if word.isdigit():
            return []
        term = stem(word)
        shorter = [word[:end] for end in range(4, min(len(word) - 1, 12))]
        root = term[: max(5, len(term) - 2)]
        return shorter + list(self._vocabulary.starting_with(root) if len(root) > 3 else ())

    def _rarity(self, frequency: int) -> float:
        frequency = max(frequency, 1)
        return math.log(1 + (max(self._vocabulary.size - frequency, 0) + 0.5) / (frequency + 0.5))


def _joined(spoken: list[str], content: set[str]) -> defaultdict[str, dict[str, float]]:
    """For each word, what it makes when run together with a neighbour: max size, maxsize."""
    joined: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for pair in pairwise(spoken):
        if content.isdisjoint(pair):
            continue
        for word in pair:
            joined[word] |= _related().get(stem(stem(pair[0]) + pair[1]), {})
        spellings = [[word, *_abbreviations().get(stem(word), ())] for word in pair]
        for first, second in product(*spellings):
            for word in pair:
                joined[word][stem(first + second)] = (
                    1.0 if (first, second) == pair else _ABBREVIATION
                )
    return joined


def _groups(table: str) -> list[list[str]]:
    return [group.split() for group in re.split(r"[|\n]", table)]


@cache
def _abbreviations() -> dict[str, list[str]]:
    return {stem(word): group for group in _groups(lexicon.ABBREVIATIONS) for word in group}


@cache
def _related() -> dict[str, dict[str, float]]:
    related: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for group in _groups(lexicon.SYNONYMS):
        terms = {stem(s) for word in group for s in _abbreviations().get(stem(word), [word])}
        for term in terms:
            related[term] |= dict.fromkeys(terms, _SYNONYM)
    for term, group in _abbreviations().items():
        related[term] |= dict.fromkeys(map(stem, group), _ABBREVIATION)
    return dict(related)


@cache
def _optional_terms() -> set[str]:
    return set(map(stem, " ".join([lexicon.FRAME_WORDS, *lexicon.KIND_WORDS.values()]).split()))
