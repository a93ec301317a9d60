"""The prose of a model's reply, a sentence at a time."""

import re

_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")


def sentences(text: str) -> list[str]:
    """Never empty. A block of code counts as an empty sentence."""
    return _SENTENCE_END.split(_CODE_BLOCK.sub("\n", text.strip()))
