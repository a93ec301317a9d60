"""A file that is dropped on a terminal arrives as a paste of its path."""

import shlex
from contextlib import suppress
from pathlib import Path

_LONGEST_PATH = 1000


def dropped_file(pasted: str) -> str | None:
    """Terminals leave the path bare, quote it, or escape its spaces."""
    if len(pasted) > _LONGEST_PATH:
        return None
    spellings = [pasted.strip().strip('"')]
    with suppress(ValueError):
        [unquoted] = shlex.split(pasted)
        spellings.append(unquoted)
    with suppress(OSError):
        return next((s for s in spellings if Path(s).is_absolute() and Path(s).is_file()), None)
    return None
