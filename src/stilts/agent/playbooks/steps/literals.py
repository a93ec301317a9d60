"""The pieces of a text that must be copied exactly: names, numbers, quotations and paths."""

import re
from decimal import Decimal

CHANGELOG = r"(?:change ?log|release notes)"
"""How a request names that file without spelling it."""

_QUOTED = re.compile(
    r"""`([^`\n]+)`|"([^"\n]*)"|“([^”\n]*)”|(?<!\w)['\u2018]([^'\u2019\n]*)['\u2019](?!\w)"""
)
_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*(?:(?:\.|::)[^\W\d]\w*)*")
_CODE_SHAPE = re.compile(r"_|[a-z][A-Z][a-z]|[a-z]{2}[A-Z]|[A-Z\d][A-Z][a-z]{3}|\w\w(\.|::)\w\w")
_NUMBER = re.compile(r"(?<![\w.])\d+(?:[,_]\d{3}(?!\d))*(?:\.\d+)*")
_PATH = re.compile(r"(?<![\w/.:-])(?:[\w.-]+/)*[\w.-]*\w\w\.[A-Za-z][A-Za-z0-9]{0,9}(?![\w(/])")
_URL = re.compile(r"\bhttps?://\S+")


def quotations(text: str) -> list[str]:
    return ["".join(groups) for groups in _QUOTED.findall(text)]


def without_quotations(text: str) -> str:
    """The same length, so that positions still hold."""
    return _QUOTED.sub(lambda quoted: "\0" * len(quoted[0]), text)


def names(text: str) -> list[str]:
    """Every word, with a dotted name as one."""
    return list(dict.fromkeys(_NAME.findall(_URL.sub(" ", text))))


def code_names(text: str) -> list[str]:
    """The names that are written as no English word is, or are called, or stand in backticks."""
    return [
        name
        for name in names(text)
        if _CODE_SHAPE.search(name)
        or f"`{name}`" in text
        or re.search(rf"\b{re.escape(name)}\((?!s\))", text)
    ]


def proper_names(text: str) -> list[str]:
    """The words with a capital within a sentence."""
    return re.findall(r"(?<=[\w,] )[A-Z][a-z]+\b", without_quotations(text))


def numbers(text: str) -> list[str]:
    """Each in one spelling: 1,000 and 1_000 and 1000.0 are the same. A version is kept whole."""
    plain = (re.sub("[,_]", "", number) for number in _NUMBER.findall(text))
    return [n if n.count(".") > 1 else f"{Decimal(n).normalize():f}" for n in plain]


def figures(text: str) -> list[str]:
    """Each as it is spelled, since the versions 3.1 and 3.10 differ."""
    return re.findall(r"(?<![\d.])\d+(?:\.\d+)*", text)


def invents_figures(written: str, known: str) -> bool:
    return not set(re.findall(r"\d+", written)) <= {*re.findall(r"\d+", known), *numbers(known)}


def values(text: str) -> set[str]:
    """Its numbers and quotations."""
    return {*numbers(without_quotations(text)), *quotations(text)}


def path_like(text: str) -> list[str]:
    return list(dict.fromkeys(_PATH.findall(_URL.sub(" ", text))))


def has_word(text: str, word: str) -> bool:
    return re.search(_whole(word), text) is not None


def with_word(text: str, old: str, new: str) -> str:
    return re.sub(_whole(old), lambda _: new, text)


def _whole(word: str) -> str:
    return rf"(?<!\w){re.escape(word)}(?!\w)"
