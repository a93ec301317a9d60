"""Turning prose and identifiers alike into the terms that search compares."""

import re
import unicodedata
from collections.abc import Container
from functools import lru_cache
from itertools import pairwise

import snowballstemmer

from stilts.knowledge import lexicon

# Thai, Lao, kana and Han are written without spaces, and Korean joins its particles to a word,
# so each character counts as one part of a long identifier.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_MARKS = "\u0300-\u036f\u0900-\u0963\u0966-\u0dff\u0e00-\u0eff"
_WORD = re.compile(rf"[\w{_MARKS}]+")
_GAPS = "".join(chr(code) if _WORD.match(chr(code)) else " " for code in range(128))
_PART = re.compile(rf"[{_UNSPACED}]|\d+|[A-Z]{{2,}}s?(?![a-z])|[A-Z]?[^A-Z\d_{_UNSPACED}]+|[A-Z]")
_ACCENT = re.compile("[\u0300-\u036f]")
_HIRAGANA = re.compile("[\u3040-\u309f]")
_SPELLINGS = [(re.compile(british), american) for british, american in lexicon.SPELLINGS]
_STOP_WORDS = frozenset(lexicon.STOP_WORDS.split())
_COMMON_WORDS = frozenset(f"{lexicon.ABBREVIATIONS} {lexicon.SYNONYMS} is has".split())
_LONGEST_WORD = 80
"""Anything longer in ASCII is a hash or encoded data."""

_LONGEST_RUN = 24


def words(text: str) -> list[str]:
    """Each word or whole identifier."""
    # Splitting is several times faster than the pattern, and most text is ASCII.
    return text.translate(_GAPS).split() if text.isascii() else _WORD.findall(text)


def parts(word: str) -> list[str]:
    """An identifier's words, in lower case and without accents."""
    if not word.isascii():
        word = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", word)))
    return [part.casefold() for part in _PART.findall(word)]


def is_stop_word(part: str) -> bool:
    return part in _STOP_WORDS or _HIRAGANA.fullmatch(part) is not None


def is_common(word: str) -> bool:
    return word in _COMMON_WORDS or word in _STOP_WORDS


@lru_cache(maxsize=100_000)
def stem(part: str) -> str:
    for british, american in _SPELLINGS:
        part = british.sub(american, part)
    # A stemmer has state, so threads cannot share one.
    return str(snowballstemmer.stemmer("english").stemWord(part))


def terms(text: str) -> list[str]:
    """The stems of the content words in prose or code, in order."""
    return "".join(map(_word_terms, words(text))).split()


def searchable(text: str) -> str:
    """The text's terms, with the neighbours within an identifier also joined, spaced apart."""
    return "".join(map(_searchable_word, words(text)))


def segments(part: str, known: Container[str]) -> list[str]:
    """The two words that were run together to make this one, if both are known or common."""
    if len(part) <= _LONGEST_RUN and part not in _COMMON_WORDS:
        for cut in range(len(part) - 3, 1, -1):
            head, tail = part[:cut], part[cut:]
            is_word = head in _COMMON_WORDS or (cut > 2 and head in known)
            if is_word and (tail in known or {tail, tail.removesuffix("s")} & _COMMON_WORDS):
                return [head, tail]
    return []


@lru_cache(maxsize=50_000)
def _word_terms(word: str) -> str:
    return "".join(f"{stem(part)} " for part in parts(word) if not is_stop_word(part))


@lru_cache(maxsize=200_000)
def _searchable_word(word: str) -> str:
    if len(word) > _LONGEST_WORD and word.isascii():
        return ""
    pieces = parts(word)
    found = [piece for piece in pieces if not is_stop_word(piece)]
    found += map("".join, pairwise(pieces))
    return "".join(f"{stem(piece)} " for piece in found)
