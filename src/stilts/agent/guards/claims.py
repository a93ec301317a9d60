"""Holding what a model says it has changed against the record of what was changed."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath

from stilts.agent.guards.sentences import sentences

_FILE = re.compile(r"(?<![\w./-])(?:[\w.-]+/)*\w[\w-]*(?:\.[\w-]+)*\.[a-z][a-z0-9]{0,4}\b(?!\()")
_ABBREVIATION = re.compile(r"\b(?:e\.g|i\.e)\.")
_DONE = (
    "(written|wrote|created|updated|edited|modified|changed|saved|fixed|added|deleted|removed"
    "|renamed|replaced)"
)
_BY_THE_MODEL = re.compile(rf"\bI(?:['\u2019]ve| have)?(?: \w+ly| now| also| just)? {_DONE}\b")
_BY_NOBODY = re.compile(
    rf"(?:\b(?:ha(?:s|ve)(?: now)? been|is now)(?: \w+ly)? |^(?:done\W+|successfully )?){_DONE}\b"
    r"(?! by\b| files?:)",
    re.IGNORECASE,
)


def false_claim(
    text: str, changed: Collection[str], *, quoting: bool = False, seen: str = ""
) -> str | None:
    """The first sentence that reports a change to a file which the record does not show.

    "Added x.py" and "x.py has been changed" name no author. They are no claim where the model
    may be `quoting` a diff, or has `seen` that very verb beside that name, as in a changelog.
    """
    changed_names = {PurePosixPath(name).name for name in changed}
    # A dotted name may be code, so once there are edits only their kinds of file count.
    kinds = {PurePosixPath(name).suffix for name in changed_names}
    for sentence in sentences(_ABBREVIATION.sub("", text)):
        named = {PurePosixPath(name).name for name in _FILE.findall(sentence)}
        unsigned = None if quoting else _BY_NOBODY.search(sentence)
        is_own = unsigned and not _was_read(unsigned, named, seen)
        if not (is_own or _BY_THE_MODEL.search(sentence)):
            continue
        if not changed and (named or re.search(r"\bfiles?\b", sentence)):
            return sentence
        if not named & changed_names and any(PurePosixPath(n).suffix in kinds for n in named):
            return sentence
    return None


def _was_read(claim: re.Match[str], named: Collection[str], seen: str) -> bool:
    with_verb = (line for line in seen.split("\n") if claim[1].lower() in line.lower())
    return any(name in line for line in with_verb for name in named)
