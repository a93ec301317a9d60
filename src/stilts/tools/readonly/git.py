"""The uses of git that only look."""

from collections.abc import Sequence
from itertools import dropwhile

from stilts.tools.readonly.options import Options
from stilts.tools.readonly.parsing import Word

_LOOKS = """status diff log show blame annotate grep shortlog describe whatchanged version
    ls-files ls-tree cat-file rev-parse rev-list name-rev merge-base show-ref show-branch cherry
    for-each-ref diff-tree diff-files diff-index range-diff check-ignore check-attr count-objects"""
_ACTS = "--output --ext-diff --open-files-in-pager --show-signature --help"
_FILTERS = "-l --list --contains --no-contains --merged --no-merged --points-at"
_LAYOUT = "--sort --format --color --no-color --column --no-column -i --ignore-case"
# These list with no operand or with one of _FILTERS. Any option but the given ones acts.
_LISTS = {
    "branch": f"{_FILTERS} {_LAYOUT} -a --all -r --remotes -v --verbose --show-current",
    "tag": f"{_FILTERS} {_LAYOUT} -n",
}
# The first words with which each only looks. "" stands for none.
_MODES = {
    "stash": ("list", "show"),
    "worktree": ("list",),
    "remote": ("", "get-url"),
    "reflog": ("", "show", "HEAD"),
    "config": ("list", "get", "-l", "--list", "--get", "--get-all", "--get-regexp"),
}
_LEADING = ("-v", "--local", "--global", "--system", "--show-origin", "--show-scope")


def acting_part(words: Sequence[Word]) -> str:
    """The words that make this more than a look, or "" if there are none."""
    rest = list(words)
    while rest and rest[0].text in ("-C", "-P", "--no-pager", "--no-optional-locks", "--version"):
        del rest[: 2 if rest[0].text == "-C" else 1]
    if not rest:
        return ""
    command, *arguments = rest
    name = command.text
    # Judged one by one, since a "--" may be the value of an option and end nothing.
    for word in arguments:
        if Options.of([word], "-e").named(f"{_ACTS} -O" if name == "grep" else _ACTS):
            return f"{name} {word.text}"
    if name in _LOOKS.split() or _only_lists(name, arguments):
        return ""
    return " ".join(word.text for word in rest[: 3 if name in _LISTS | _MODES else 1])


def _only_lists(name: str, arguments: Sequence[Word]) -> bool:
    if name in _LISTS:
        options = Options.of(arguments, "--sort --format -n")
        given = {option for option, _ in options.given}
        is_filtered = not given.isdisjoint(_FILTERS.split())
        return given <= set(_LISTS[name].split()) and (is_filtered or not options.operands)
    mode, *rest = [*dropwhile(_LEADING.__contains__, (word.text for word in arguments))] or [""]
    if name == "config" and "." in mode and not mode.startswith("-"):
        return not rest  # A key alone is a question, and with anything after it an order.
    return mode in _MODES.get(name, ()) or (name == "reflog" and mode.startswith("-"))
