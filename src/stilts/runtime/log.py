"""What llama.cpp's log says of a failure, and of the prompt cache."""

import re
from pathlib import Path

_ERRORS = (
    re.compile(r'^error while handling argument (".*)', re.MULTILINE),
    re.compile(r"^[\d.]+ E (?:\w+: )?(?:error loading model: )?(.+)", re.MULTILINE),
    re.compile(r"^(?:\w+: )?error(?: loading model)?: (.+)", re.MULTILINE),
)
_CACHE_SIGNS = {
    r"cache.reuse is not supported": (
        "Cache reuse is off: this model's cache cannot be shifted, so a prompt is reused only up to"
        " its first change. Remove runtime.cache_reuse."
    ),
    r"forcing full prompt re-processing": (
        "The server read a whole prompt again, because this model cannot rewind its cache. If it"
        " has a sliding window, runtime.swa_full = true mends that, for more memory."
    ),
}
_READ_AT_EACH_END = 2**20


def read_log(path: Path) -> str:
    """Its start, which tells of the load, and its end."""
    try:
        with path.open("rb") as log:
            start = log.read(_READ_AT_EACH_END)
            log.seek(max(len(start), path.stat().st_size - _READ_AT_EACH_END))
            return (start + log.read()).decode(errors="replace")
    except OSError:
        return ""


def failure_in(log: str) -> str:
    """The first error, which is the cause of the others, as a clause."""
    found = next(filter(None, (pattern.search(log) for pattern in _ERRORS)), None)
    reason = " ".join(found[1].split())[:300].rstrip(".") if found else ""
    return reason or "it ended, perhaps for lack of memory"


def cache_warnings(log: str) -> list[str]:
    return [warning for sign, warning in _CACHE_SIGNS.items() if re.search(sign, log)]
