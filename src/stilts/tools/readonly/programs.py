"""Which programs only look, and which of their arguments would make them do more."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from stilts.core.errors import ToolError
from stilts.tools.readonly import git
from stilts.tools.readonly.options import Options
from stilts.tools.readonly.parsing import Word, parse
from stilts.tools.readonly.scripts import awk_only_prints, sed_only_prints

Judge = Callable[[Sequence[Word]], str]
"""Gives the part of a program's arguments that writes or runs something, or ""."""

_HARMLESS = """cat head tail nl tac rev od hexdump strings wc cut tr paste join comm column fold
    fmt expand grep egrep fgrep diff cmp jq md5sum sha1sum sha256sum sha512sum cksum seq echo
    printf test true false ls stat du df pwd cd basename dirname realpath readlink which
    uname arch nproc lscpu lsblk free uptime ps id whoami printenv"""
_NOT_THE_BUILTIN = ("printf", "test")  # bash's own can set variables and evaluate subscripts.
_FIND_ACTIONS = "-exec -execdir -ok -okdir -delete -fls -fprint -fprint0 -fprintf"
_XARGS_FLAGS = ("-0", "-r", "-t", "--null", "--no-run-if-empty")
_XARGS_VALUED = ("-n", "-L", "-P", "-I", "-d")
_TAKES_A_PATTERN = {
    "find": ("-name", "-iname", "-path", "-ipath", "-regex", "-iregex"),
    "rg": ("-g", "--glob", "--iglob"),
    "tree": ("-I", "-P"),
}


def judged(line: str) -> str:
    """The line as the shell is to run it. If any part does more than look, nothing runs."""
    script: list[str] = []
    for command in parse(line):
        name, arguments = command.words[0].text, command.words[1:]
        if name in _JUDGES:
            arguments = list(_never_options(name, arguments))
            if part := _JUDGES[name](arguments):
                raise ToolError(
                    f"shell only reads, and `{name} {part[:80]}` can write or run a program. "
                    "Use edit_file to change a file, or run_shell."
                )
        elif name not in _HARMLESS.split():
            raise ToolError(
                f"shell does not run {name[:80]}. Use run_shell for it. shell runs rg, grep, find, "
                "sed, awk, cat, ls, head, tail, wc, sort and the like, and git commands that read."
            )
        if name == "tail" and Options.of(arguments, "-n -c").named("-f -F --follow"):
            raise ToolError("tail would never end. Use poll to watch a file.")
        if name in _NOT_THE_BUILTIN:
            script.append("env")
        script += (name, *map(str, arguments), *command.redirections, command.joint)
    return " ".join(script)


def _never_options(name: str, words: Sequence[Word]) -> Iterator[Word]:
    """A wildcard must not bring in a file called -i or --pre=sh. git matches patterns itself."""
    previous = ""
    for word in words:
        if name == "git" or word.text.startswith("-") or previous in _TAKES_A_PATTERN.get(name, ()):
            yield Word(word.text)
        elif word.pattern and word.text.startswith(("*", "?", "[")):
            yield Word(word.text, f"./{word.pattern}")
        else:
            yield word
        previous = word.text


def _without(refused: str, valued: str, words: Sequence[Word]) -> str:
    """Judged one by one, since a "--" may be the value of an option and end nothing."""
    return next((word.text for word in words if Options.of([word], valued).named(refused)), "")


def _find(words: Sequence[Word]) -> str:
    return next((word.text for word in words if word.text in _FIND_ACTIONS.split()), "")


def _sed(words: Sequence[Word]) -> str:
    if part := _without("-i -I --in-place -f --file", "-e", words):
        return part
    options = Options.of(words, "-e --expression -l --line-length")
    scripts = [value for _, value in options.named("-e --expression")] or options.operands[:1]
    return _unless(sed_only_prints, scripts)


def _awk(words: Sequence[Word]) -> str:
    options = Options.of(words, "-F -v")
    others = (name for name, _ in options.given if name not in ("-F", "-v"))
    patterns = (value.text for _, value in options.given if value.pattern)
    return next(others, "") or next(patterns, "") or _unless(awk_only_prints, options.operands[:1])


def _unless(only_prints: Callable[[str], bool], scripts: Sequence[Word]) -> str:
    return next((word.text for word in scripts if word.pattern or not only_prints(word.text)), "")


def _uniq(words: Sequence[Word]) -> str:
    """It writes to its second operand, which a wildcard could supply."""
    operands = Options.of(words, "-f -s -w").operands
    writes = len(operands) > 1 or any(word.pattern for word in words)
    return " ".join(word.text for word in words) * writes


def _date(words: Sequence[Word]) -> str:
    operands = Options.of(words, "-d --date -r --reference").operands
    times = (word.text for word in operands if not word.text.startswith("+"))
    return _without("-s --set", "-d -r -I", words) or next(times, "")


def _xargs(words: Sequence[Word]) -> str:
    """Its input becomes arguments, so it may run only a program that no argument makes harmful."""
    if pattern := next((word.text for word in words if word.pattern), ""):
        return pattern
    rest = (word.text for word in words)
    for text in rest:
        if text in _XARGS_VALUED:
            next(rest, "")
        elif text not in _XARGS_FLAGS and not text.startswith(_XARGS_VALUED):
            return "" if text in _HARMLESS.split() else text
    return ""


_JUDGES: dict[str, Judge] = {
    "awk": _awk,
    "date": _date,
    "file": partial(_without, "-C --compile", "-e -f -F -m -P"),
    "find": _find,
    "git": git.acting_part,
    "rg": partial(_without, "--pre --hostname-bin", ""),
    "sed": _sed,
    "sort": partial(_without, "-o --output --compress-program", "-k -t -S -T"),
    "tree": partial(_without, "-o -R", ""),
    "uniq": _uniq,
    "xargs": _xargs,
}
