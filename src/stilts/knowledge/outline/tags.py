"""Outlines of other programming languages, by Universal Ctags or else by plain patterns."""

import re
import shutil
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from stilts.knowledge.outline.symbols import Definition, Outline, attach_comments, nest

_KINDS = {
    word: kind
    for kind, words in {
        "function": "def defp fn fun func function method proc procedure singletonMethod sub "
        "subroutine",
        "class": "class defmodule enum interface module object protocol struct table trait",
        "constant": "const constant define macro",
    }.items()
    for word in words.split()
}
_KEYWORD = re.compile(
    rf"\s*+(?:[a-z]+ +){{0,4}}?({'|'.join(_KINDS)}) +(?:\w+[.:])?([^\W\d]\w*[?!]?)(?! \w+ \w+ \w)"
)
_FUNCTION = re.compile(
    r"\s*+(?!(?:if|for|foreach|while|switch|catch|else|return|using|lock)\b)"
    r"(?:[\w:<>\[\],*&]+ +){0,5}[*&]?(?:\w+::)?(\w+) ?\([^;()]*\)[\w ]*\{"
)
_CONSTANT = re.compile(r"\s*+(?:[a-z]+ +){0,4}([A-Z][A-Z\d_]+) *=[^=]")
_CLOSER = re.compile(r"\s*([{})\]]|end\b)")
_CALL = re.compile(r"\b([^\W\d]\w*+)\(")
_COMMENTS = ("# ", "##", "//", "--", ";")
_LONGEST_LINE = 300
# The workspace's own .ctags.d is not trusted, hence --options=NONE.
_CTAGS = ("--options=NONE", "--sort=no", "--excmd=number", "--fields=K", "-f", "-", "-R")


def outline_tags(files: Mapping[str, list[str]]) -> dict[str, Outline]:
    """Takes many files at once, because starting Ctags costs more than reading one."""
    tagged = _ctags(files) if files else {}
    return {
        name: _outline(tagged.get(name) or list(_matched(lines)), lines)
        for name, lines in files.items()
    }


def _outline(found: list[Definition], lines: list[str]) -> Outline:
    by_line = {definition.start: definition for definition in found}
    levelled = [(_indent(lines[number - 1]), by_line[number]) for number in sorted(by_line)]
    outline = Outline(nest(levelled, len(lines)))
    for definition in outline.definitions:
        definition.signature = lines[definition.start - 1].rstrip(" {")
        definition.end = _last_line(definition, lines)
        if definition.parent and definition.parent.end < definition.start:
            definition.parent = None
        if (
            definition.kind == "function"
            and definition.parent
            and definition.parent.kind == "class"
        ):
            definition.kind = "method"
    attach_comments(outline.definitions, lines, _COMMENTS)
    for number, line in enumerate(lines, 1):
        if number not in by_line and not line.lstrip().startswith(_COMMENTS):
            for name in _CALL.findall(line):
                outline.calls.setdefault(name, []).append(number)
    return outline


def _last_line(definition: Definition, lines: list[str]) -> int:
    """A definition runs as far as the lines indented under it, and the one that closes them."""
    depth, last = _indent(lines[definition.start - 1]), definition.start
    for number in range(definition.start + 1, definition.end + 1):
        line = lines[number - 1]
        if not line.strip() or line.rstrip().endswith(":"):
            continue
        if _indent(line) < depth or (_indent(line) == depth and not _CLOSER.match(line)):
            break
        last = number
    return last


def _ctags(files: Mapping[str, list[str]]) -> dict[str, list[Definition]]:
    program = shutil.which("ctags")
    if not program:
        return {}
    names = {f"{i}{PurePosixPath(name).suffix}": name for i, name in enumerate(files)}
    with tempfile.TemporaryDirectory() as folder:
        for copy, name in names.items():
            Path(folder, copy).write_text("\n".join(files[name]) + "\n", encoding="utf-8")
        try:
            output = subprocess.run(
                [program, *_CTAGS], cwd=folder, capture_output=True, timeout=30, check=True
            ).stdout
        except (OSError, subprocess.SubprocessError):
            return {}  # Such as the unrelated ctags that macOS ships.
    found = defaultdict(list)
    tags = re.findall(r'^(.+)\t(.+)\t(\d+);"\t(\w+)', output.decode(errors="replace"), re.M)
    for tag, copy, line, kind in tags:
        if kind in _KINDS and copy in names and 0 < int(line) <= len(files[names[copy]]):
            found[names[copy]].append(Definition(tag, _KINDS[kind], int(line), int(line)))
    return found


def _matched(lines: list[str]) -> Iterator[Definition]:
    for number, whole in enumerate(lines, 1):
        line = whole[:_LONGEST_LINE]
        if constant := _CONSTANT.match(line):
            yield Definition(constant[1], "constant", number, number)
        elif keyword := _KEYWORD.match(line):
            yield Definition(keyword[2], _KINDS[keyword[1]], number, number)
        elif function := _FUNCTION.match(line):
            yield Definition(function[1], "function", number, number)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
