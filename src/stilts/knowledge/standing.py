"""How likely a file is to be what a question is about."""

import re

_TEST = re.compile(
    r"(^|/)(tests?|__tests__|spec)/|(^|/)(test[_.-]|tests\.|conftest\.)"
    r"|[._-](tests?|spec)\.|Tests?\.\w+$"
)
_CHANGELOG = r"(?i:(^|/)(change(s|log)|history|news|release_?notes)(\.(md|rst|txt))?$)"
_SIDELINES = (
    (0.15, r"[.-]min\.\w+$|\.(lock|map|svg|snap)$|-lock\.\w+$|(^|/)(go\.sum|RECORD|PKG-INFO)$"),
    (0.4, r"(^|/)(_?vendor(ed)?|third_?party|node_modules|site-packages|dist|generated)/"),
    (0.4, r"_pb2\w*\.pyi?$|\.(pb|gen|generated)\.\w+$"),
    (0.55, rf"{_TEST.pattern}|(^|/)(testdata|fixtures)/"),
    (0.6, _CHANGELOG),
    (0.6, r"^\.(github/workflows|circleci)/|^\.[\w.-]+\.ya?ml$"),
    (0.8, r"(^|/)(examples?|samples?|bench(marks?)?)/|\.pyi$|\.d\.ts$"),
)
_GENERATED = re.compile(r"@generated|generated.{0,80}do not edit|auto-?generated (file|by)", re.I)
_MINIFIED_LINE = 1_000


def is_test(path: str) -> bool:
    return _TEST.search(path) is not None


def is_changelog(path: str) -> bool:
    return re.search(_CHANGELOG, path) is not None


def standing(path: str, text: str) -> float:
    """1 for the project's own source, and less for tests, examples and generated files."""
    if _GENERATED.search(text, 0, 500) or len(text) > _MINIFIED_LINE * (text.count("\n") + 5):
        return 0.3
    return next((weight for weight, pattern in _SIDELINES if re.search(pattern, path)), 1.0)
