"""Picking the option, function or class that a manual describes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from stilts.agent.narrow import combined
from stilts.agent.playbooks.steps import evidence, literals, locating
from stilts.agent.playbooks.steps.search import Sought
from stilts.agent.run import Run
from stilts.knowledge.documents.document import Block
from stilts.knowledge.terms import match, rank

_NAME = r"[A-Za-z_][\w.]*\w"
_MENTION = re.compile(
    rf"(?<![\w./-])(?:(?P<flag>--[a-z][\w-]+|-[a-zA-Z]\b)|(?P<called>{_NAME})(?=\()"
    rf"|(?P<set>{_NAME})(?==[^=]| +: )|(?<=`)(?P<quoted>{_NAME})(?=`)|(?P<bare>{_NAME}))"
)
_LITERALS = {"True", "False", "None", "true", "false", "null", "print", "self"}
_ALONE = re.compile(rf"`?{_NAME}`?")
_BEFORE_A_VALUE = re.compile(r"(?:\bdefaults to|^\W*(?:default|type|values)\W*:.*)\W*$", re.I)
_ENTRY_COLUMN = 8
_ENTRY_LINES = 4
_BLOCKS = 8
_SPREAD = 20
_ABOUT_CHARS = 170
_LATER_NAME = 0.8
_OTHER_KIND = 0.6


@dataclass(frozen=True)
class Mention:
    name: str
    about: str
    """The sentence that has it and, for an entry in a list or an example, the one that explains."""
    citation: str
    is_callable: bool
    is_first: bool
    """A sentence is mostly about the first name in it."""


async def likeliest(
    run: Run, question: str, sought: Sought, blocks: Sequence[tuple[str, Block, float]]
) -> dict[Mention, float]:
    """From blocks with their scores, the odds of each name that the question does not hold."""
    found = [
        (mention, score)
        for path, block, score in blocks[:_BLOCKS]
        for mention in _mentions(path, block)
        if not literals.has_word(question, mention.name)
    ]
    query = f"{question} {sought.words}"
    ranked = rank(query, [f"{mention.name} {mention.about}" for mention, _ in found])
    wants_callable = sought.definition > sought.odds["parameter"]
    scores: dict[Mention, float] = {}
    for position, fit, _ in ranked:
        mention, score = found[position]
        weight = (1 + match(mention.name, query) / 2) * (0.5 + score)
        # The name that is on every page is the manual's subject, and not an answer.
        spread = sum(mention.name in block.text for _, block, _ in blocks[:_SPREAD]) / _SPREAD
        weight *= (1 if mention.is_first else _LATER_NAME) / (1 + 2 * spread)
        scores[mention] = (
            fit * weight * (1 if mention.is_callable == wants_callable else _OTHER_KIND)
        )
    best: dict[str, Mention] = {}
    for mention in sorted(scores, key=lambda mention: -scores[mention]):
        best.setdefault(mention.name, mention)
    about = {name: mention.about for name, mention in best.items()}
    odds = await locating.odds_among(run, question, about, _ABOUT_CHARS)
    top = max(scores.values(), default=1)
    return combined({best[name]: (scores[best[name]] / top, p) for name, p in odds.items()})


def _mentions(path: str, block: Block) -> list[Mention]:
    lines = [_as_entry(line, block.heading) for line in evidence.sentences(block.text)]
    mentions: list[Mention] = []
    for position, line in enumerate(lines):
        before = len(mentions)
        for found in _MENTION.finditer(line):
            name = found[0] if found["flag"] else found[0].rpartition(".")[2]
            if name in _LITERALS or (found["bare"] and not literals.code_names(name)):
                continue
            if _BEFORE_A_VALUE.search(line[: found.start()]):
                continue
            is_callable = bool(found["called"]) or f"{name}(" in block.text or name.istitle()
            about = _about(lines, position, found.start())
            mentions.append(
                Mention(
                    name, about, f"{path} ({block.place})", is_callable, len(mentions) == before
                )
            )
    return mentions


def _as_entry(line: str, heading: str) -> str:
    """A heading of one word is a name, unless it is capitalised as a title is."""
    is_name = line == heading and _ALONE.fullmatch(line) and not line.istitle()
    return f"`{line.strip('`')}`" if is_name else line


def _about(lines: Sequence[str], position: int, column: int) -> str:
    """An entry is explained by what follows it, and an example by the prose before it."""
    line = lines[position]
    following = "".join(lines[position + 1 : position + 2])
    if column < _ENTRY_COLUMN and re.match(r"\W*\w+ +: ", line) and not _is_prose(line[40:]):
        return " ".join(lines[position + 1 : position + 3])
    if _ALONE.fullmatch(line):
        entry = list(takewhile(lambda below: not _ALONE.fullmatch(below), lines[position + 1 :]))
        if any(map(_is_prose, entry[:_ENTRY_LINES])):
            return " ".join(sorted(entry[:_ENTRY_LINES], key=lambda below: not _is_prose(below)))
    if _is_prose(line):
        start = max(min(column - _ABOUT_CHARS * 2 // 3, len(line) - _ABOUT_CHARS), 0)
        return line[start:].partition(" ")[2] if start else line
    if column < _ENTRY_COLUMN and _is_prose(following):
        return f"{line} {following}"
    return (
        f"{next(filter(_is_prose, reversed(lines[:position])), '')[-_ABOUT_CHARS:]} {line}".strip()
    )


def _is_prose(line: str) -> bool:
    return re.search(r"[A-Za-z]+ [a-z]+,? [a-z]+,? [a-z]+", line) is not None and line[:3] != ">>>"
