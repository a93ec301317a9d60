"""Holding what a model says it has done against the record of what was done."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath

_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_FILE = re.compile(r"(?<![\w./-])(?:[\w.-]+/)*\w[\w-]+(?:\.[\w-]+)*\.[a-z][a-z0-9]{0,4}\b(?!\()")
_DONE = r"(?:written|wrote|created|updated|edited|modified|changed|saved|fixed|added|deleted|removed|renamed|replaced)"  # noqa: E501
_BY_THE_MODEL = re.compile(
    rf"\bI(?:['\u2019]ve| have)?(?: \w+ly| now| also| just)? {_DONE}\b"
    rf"|^(?:done\W+|successfully )?{_DONE}\b(?! by\b| files?:)",
    re.IGNORECASE,
)
_BY_NOBODY = re.compile(rf"\b(?:ha(?:s|ve)(?: now)? been|is now)(?: \w+ly)? {_DONE}\b")


def false_claim(text: str, changed: Collection[str], *, about_material: bool = False) -> str | None:
    """The first sentence that reports a change to a file which the record does not show.

    In a review of someone's diff (`about_material`), "has been changed" describes their work.
    """
    changed_names = {PurePosixPath(name).name for name in changed}
    for sentence in _SENTENCE_END.split(_CODE_BLOCK.sub("", text)):
        described = not about_material and _BY_NOBODY.search(sentence)
        if not (described or _BY_THE_MODEL.search(sentence)):
            continue
        named = {PurePosixPath(name).name for name in _FILE.findall(sentence)}
        if not changed and (named or re.search(r"\bfiles?\b", sentence)):
            return sentence
        # A dotted name may be code, so only a kind of file that was edited counts here.
        kinds = {PurePosixPath(name).suffix for name in changed_names}
        if not named & changed_names and any(PurePosixPath(n).suffix in kinds for n in named):
            return sentence
    return None
