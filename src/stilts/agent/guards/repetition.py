"""Noticing text that has begun to go round in circles."""

_PROBE_CHARS = 24
_MIN_REPEATS = 4
_MIN_CHARS = 400  # A rule, a table's border or a row of zeros is shorter than this.
_WINDOW_CHARS = 8_000
_PERIODS_TRIED = 20


def without_repeats(text: str) -> str | None:
    """The text up to the end of the first copy, if it ends in a loop; otherwise None."""
    tail = text[-_WINDOW_CHARS:]
    probe = tail[-_PROBE_CHARS:]
    earlier = len(tail) - len(probe)
    for _ in range(_PERIODS_TRIED):
        earlier = tail.rfind(probe, 0, earlier + len(probe) - 1)
        if earlier < 0:
            return None
        period = len(tail) - len(probe) - earlier
        span = max(period * _MIN_REPEATS, _MIN_CHARS)
        if span <= len(tail) and tail[-span:-period] == tail[period - span :]:
            return text[: _loop_start(text, period) + period]
    return None


def _loop_start(text: str, period: int) -> int:
    start = len(text) - period
    while start > 0 and text[start - 1] == text[start - 1 + period]:
        start -= 1
    return start
