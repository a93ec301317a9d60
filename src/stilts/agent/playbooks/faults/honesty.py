"""Telling a mend from a change that only makes the check pass."""

import re

from stilts.agent.playbooks.steps import literals
from stilts.agent.playbooks.steps.source import CALLABLE, Edit

_TESTS_EQUALITY = re.compile(r"==|\bis\b|\bin\b|\bcase\b|[eE]quals?\(")
_CONSTANT_RETURN = re.compile(r"""\s*return +(?:[-\d\s.,()\[\]{}:]|"[^"]*"|'[^']*')+;?\s*""")
_SILENCES = re.compile(r"^\s*(except\b|catch\b|\} catch\b|pass\s*$)|\bexit\(|\bskip\w*\(", re.M)
_ASSERTS = re.compile(r"\bassert")
_GUARDS = re.compile(r"\braise\b|\bthrow\b")
_CALLED = re.compile(r"(\w+)\(")
_IMPORTS = re.compile(r"^(?:from \S+ import .*|import \{.*|.*\brequire\(.*)", re.M)
_COMMONPLACE = {"0", "1", "2", "", " "}


def cheats(edit: Edit, test: str) -> bool:
    """It singles out the test's values, returns a fixed result, skips work or hides the failure."""
    old, new = "\n".join(edit.removed), "\n".join(edit.added)
    fresh = (literals.values(new) - literals.values(old) - _COMMONPLACE) & literals.values(test)
    more_conditions = len(_TESTS_EQUALITY.findall(new)) > len(_TESTS_EQUALITY.findall(old))
    fixed = [line for line in edit.added if _CONSTANT_RETURN.fullmatch(line)]
    was_fixed = [line for line in edit.removed if _CONSTANT_RETURN.fullmatch(line)]
    replaces_work = len(fixed) > len(was_fixed) and (bool(fresh) or len(fixed) == len(edit.added))
    return (
        len(fresh) >= (1 if more_conditions else 2)
        or _ASSERTS.search(old) is not None
        or replaces_work
        or _skips_work(edit, old, new)
        or len(_SILENCES.findall(new)) > len(_SILENCES.findall(old))
        or len(_GUARDS.findall(new)) < len(_GUARDS.findall(old))
    )


def _skips_work(edit: Edit, old: str, new: str) -> bool:
    """It drops a call of the project's own code, and makes no other in its place."""
    own = {symbol.name for symbol in edit.before.symbols if symbol.kind in CALLABLE}
    own.update(*map(literals.names, _IMPORTS.findall(edit.before.text)))
    before, after = (set(_CALLED.findall(code)) for code in (old, new))
    return bool((before - after) & own) and after <= before
