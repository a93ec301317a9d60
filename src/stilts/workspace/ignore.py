"""Git's ignore rules, compiled so that a walk can afford to test every name."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from stilts.core.errors import ToolError
from stilts.workspace.text import read_text

_MAX_IGNORE_FILE_BYTES = 1_000_000


@dataclass(frozen=True)
class Rule:
    """A run of lines that all ignore, or all re-include, as one expression for each kind."""

    ignores: bool
    by_name: re.Pattern[str]
    by_path: re.Pattern[str]
    base: str
    """The folder that anchors it, ending in a slash."""


def is_ignored(rules: Sequence[Rule], folder: str, name: str) -> bool:
    """Judge one entry of a folder that is not ignored itself. Folders end in a slash."""
    for rule in rules:
        if rule.by_name.fullmatch(f"./{name}") or rule.by_path.fullmatch(
            f"./{folder[len(rule.base) :]}{name}"
        ):
            return rule.ignores
    return False


def read_rules(file: Path, base: str) -> list[Rule]:
    """The rules of one ignore file, strongest first. A file that cannot be read has none."""
    try:
        text = read_text(file, _MAX_IGNORE_FILE_BYTES).text
    except ToolError:
        return []
    lines = [line for line in text.split("\n") if line.strip() and not line.startswith("#")]
    rules = []
    for negated, run in groupby(reversed(lines), key=lambda line: line.startswith("!")):
        globs = [line.removeprefix("!") for line in run]
        by_name = _any_of(glob for glob in globs if "/" not in glob.rstrip("/ "))
        by_path = _any_of(glob for glob in globs if "/" in glob.rstrip("/ "))
        rules.append(Rule(not negated, by_name, by_path, base))
    return rules


def inherited_rules(root: Path, folder: Path) -> list[Rule]:
    """The rules that `folder` gets from above, up to its repository's top or else to `root`."""
    lineage = [folder, *folder.parents]
    top = next((parent for parent in lineage if (parent / ".git").exists()), root)
    rules = read_rules(top / ".git/info/exclude", as_prefix(top))
    for child in reversed(lineage[: lineage.index(top)]):
        base = as_prefix(child.parent)
        rules = read_rules(child.parent / ".gitignore", base) + rules
        if is_ignored(rules, base, f"{child.name}/"):
            rules = []  # Whoever asks for an ignored folder by name wants to see what it holds.
    return rules


def as_prefix(folder: Path) -> str:
    return folder.as_posix().removesuffix("/") + "/"


def _any_of(globs: Iterable[str]) -> re.Pattern[str]:
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    expressions = []
    for glob in globs:
        # pathspec lets "a/**" match the folder itself, which would hide what is re-included.
        anchored = re.sub(r"/\*\*(/?) *$", r"/**/*\1", "./" + glob.removeprefix("/"))
        with suppress(ValueError, re.error):  # Git skips a malformed line too.
            if expression := GitIgnoreSpecPattern(anchored).regex:
                expressions.append(re.sub(r"\(\?P<\w+>", "(?:", expression.pattern))
    return re.compile("|".join(expressions), re.DOTALL)
