"""Recognising credentials, so that they are never stored."""

import os
import re

_NAME = r"(?:pass(?:word|wd|phrase)|secret|token|credential|(?:api|access|private|secret)[ _-]?key)"
_SHAPES = re.compile(
    r"""-----BEGIN[A-Z ]*PRIVATE\ KEY
    | \b(?:AKIA|ASIA)[A-Z0-9]{16}\b
    | \b(?:gh[pousr]_|hf_|npm_|[sr]k_(?:live|test)_)[A-Za-z0-9]{20}
    | \b(?:sk-|github_pat_|glpat-|xox[abprs]-|AIza|pypi-)(?=[\w-]*[A-Z\d])[\w-]{20}
    | \beyJ[\w-]{8,}\.[\w-]{8,}\.
    | ://[^\s/:@]*:(?![$<{*])[^\s/@]+@
    | \b(?:[Bb]earer|Basic)\ (?=[\w.+/-]*[\d=])[\w.+/=-]{12}
    | \bcurl\b.*\ (?:-u|--user)\ ?\S+:(?![$<{*])\S""",
    re.VERBOSE,
)
# Each value is only looked at, since it may begin the next match: "secret token=...".
_ASSIGNED = re.compile(
    rf"""(?:{_NAME}|_(?:pass|pwd))["'`*]*\ ?[:=][*\ ]*(?=(?P<set>\S+))
    | --[\w-]*{_NAME}\ (?=(?P<flag>[^\s-]\S*))
    | {_NAME}(?:(?:\ (?:for|of|to|on)(?:\ \S+){{1,4}}?)?\ (?:is|was):?)?\ (?=(?P<said>\S+))""",
    re.VERBOSE | re.IGNORECASE,
)
_STATED_PASSWORD = re.compile(
    r"\bpass(?:word|phrase)(?: (?:for|of|to|on)(?: \S+){1,4}?)? is:? (\S+)(?:$|(?<=[.,;]) )",
    re.IGNORECASE,
)
_REFERENCE = re.compile(r"[$<{%*~/].*|[A-Z]+(?:_[A-Z\d]+)+|\d{1,4}|[\w.]+[(\[].*|\S*\.[a-z]{2,4}")
"""A placeholder, a variable, a path, a small number or code: where a secret is, not the secret."""
_STATE = re.compile(
    "str|string|none|null|true|false|empty|required|optional|unset|wrong|hashed|encrypted", re.I
)
_LONG_RUN = re.compile(r"[A-Za-z0-9+]{24,}")
_CHANGE_OF_KIND = re.compile(r"(?=[a-z][A-Z]|[A-Za-z]\d|\d[A-Za-z])")
_SECRET_VARIABLE = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD)$")


def own_secrets() -> list[str]:
    """The values of this process's variables whose names say that they are secret."""
    named = (value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name.upper()))
    return [value for value in named if len(value) >= 12 and not value.startswith("/")]


def holds_secret(text: str, known: list[str]) -> bool:
    return (
        _SHAPES.search(text) is not None
        or any(value in text for value in known)
        or any(map(_is_random, _LONG_RUN.findall(text)))
        or any(map(_assigns_secret, _ASSIGNED.finditer(text)))
        or any(map(_value, _STATED_PASSWORD.findall(text)))
    )


def _assigns_secret(found: re.Match[str]) -> bool:
    if found["said"] is None:
        return bool(_value(found["set"] or found["flag"]))
    # In prose the next word is usually just a word.
    value = _value(found["said"])
    return len(value) >= 6 and re.search(r"[\d!@#]", value) is not None


def _value(word: str) -> str:
    """The word without its quotes, or "" if it cannot be a secret."""
    word = word.strip("\"'`.,;)")
    return "" if _REFERENCE.fullmatch(word) or _STATE.fullmatch(word) else word


def _is_random(run: str) -> bool:
    """Hashes are in one case, and identifiers seldom switch between cases and digits."""
    mixed = run not in (run.lower(), run.upper()) and any(map(str.isdigit, run))
    return mixed and len(_CHANGE_OF_KIND.findall(run)) > len(run) / 4
