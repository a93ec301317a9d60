"""Reading TOML that may be nested to any depth."""

import re
import tomllib
from typing import Any

MAX_KEY_PARTS = 100

_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_LONG_KEY = re.compile(rf"(?:^|[\[{{,])[ \t]*+(?:{_PART}[ \t]*+\.[ \t]*+){{{MAX_KEY_PARTS}}}", re.M)
"""tomllib takes time and memory by the square of a key's parts."""


def parse_toml(text: str) -> dict[str, Any]:
    """Raises a ValueError that says what is wrong."""
    try:
        if _LONG_KEY.search(text):
            raise RecursionError
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply to parse") from None
