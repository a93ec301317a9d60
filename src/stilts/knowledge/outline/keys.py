"""Outlines of config files: their sections and keys.

They are read by layout, because the parsers of these formats do not keep line numbers.
"""

import re
from collections.abc import Iterator

from stilts.knowledge.outline.symbols import Definition, Outline, attach_comments, nest

_COMMENTS = ("#", ";", "//")
_TABLE = re.compile(r"\[\[?([^\[\],]+)\]\]?\s*([#;].*)?$")
_KEY = re.compile(r"""(\s*+(?:- +|export )?)("[^"]+"|'[^']+'|\w[\w./ -]{0,80}?) *(=|:(?!//))(.*)""")
_BLOCK_OPENERS = ("|", "|-", ">", ">-", '"""', "'''")
_LONGEST_CONFIG = 3_000
"""A file with more lines than this holds data, whose keys are not worth a symbol each."""


def outline_keys(lines: list[str]) -> Outline:
    if len(lines) > _LONGEST_CONFIG:
        return Outline()
    keys = nest(_keys(lines), len(lines))
    for key in keys:
        if key.parent:
            key.parent.kind = "section"
        depth = _indent(lines[key.start - 1])
        while key.end > key.start and _is_outside(lines[key.end - 1], depth):
            key.end -= 1
    attach_comments(keys, lines, _COMMENTS)
    return Outline(keys)


def _keys(lines: list[str]) -> Iterator[tuple[int, Definition]]:
    block_depth = None
    for number, line in enumerate(lines, 1):
        if block_depth is not None and (not line.strip() or _indent(line) > block_depth):
            continue
        block_depth = None
        if table := _TABLE.match(line):
            yield -1, Definition(table[1].strip(), "section", number, number)
        elif key := _KEY.match(line):
            yield len(key[1]), Definition(key[2].strip("\"'"), "key", number, number, line)
            if key[4].strip() in _BLOCK_OPENERS:
                block_depth = len(key[1])


def _is_outside(line: str, depth: int) -> bool:
    return not line.strip() or line.lstrip().startswith(_COMMENTS) or _indent(line) < depth


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
