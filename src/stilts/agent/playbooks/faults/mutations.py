"""The small slips that people make in a line, each undone."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING

from stilts.agent.playbooks.steps.source import Source
from stilts.agent.playbooks.steps.trees import nodes, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

_MISTAKEN = """
< <= > >= | == != | === !== | + - | * / | / // | += -= = | *= /= | ++ -- | << >> | and or | && ||
min max | any all | floor ceil | upper lower | lstrip rstrip strip | startswith endswith
toUpperCase toLowerCase | startsWith endsWith | some every | find rfind | split rsplit
True False | true false | break continue | keys values | append extend | ljust rjust
"""
_RIVALS = [group.split() for group in re.split(r" \| |\n", _MISTAKEN)]
_OPPOSITES = {"in": "not in", "not in": "in", "is": "is not", "is not": "is"}
_OTHER_NAMES = 6
_ONE_WAY = ("-", "/", "//", "%", "**")
_BRANCHES = ("conditional_expression", "ternary_expression")
_ARGUMENTS = ("argument_list", "arguments")
_COLLECTIONS = ("tuple", "list", "set", "array", "initializer_list", "array_initializer")
_NUMBERS = (
    "integer",
    "number",
    "number_literal",
    "int_literal",
    "integer_literal",
    "decimal_integer_literal",
)
_INDEXING = ("subscript", "slice", "index_expression", "subscript_expression", "array_access")

Change = tuple["Node", str]


def slips(source: Source, number: int) -> list[str]:
    """The line with an operator or a name mistaken, or two things swapped."""
    return changed_lines(source, number, [c for n in on_line(source, number) for c in _slips(n)])


def wrong_numbers(source: Source, number: int) -> list[str]:
    """The line with a number off by one or taken from a line nearby, or an argument too many."""
    nearby = [text_of(n) for n in nodes(source, number - 3, number + 3) if n.type in _NUMBERS]
    changes = [c for node in on_line(source, number) for c in _renumbered(node, nearby)]
    return changed_lines(source, number, changes)


def near_misses(source: Source, number: int) -> list[str]:
    """The line with one added or taken away. These pass a weak test by luck more often."""
    return changed_lines(
        source, number, [c for n in on_line(source, number) for c in _off_by_one(n)]
    )


def other_names(source: Source, number: int) -> list[str]:
    """The line with a name exchanged for one of its kind that is used nearby."""
    function = source.function_at(number)
    first, last = (function.start, function.end) if function else (number - 5, number + 5)
    nearby = [node for node in nodes(source, first, last) if "identifier" in node.type]
    nearby.sort(key=lambda node: abs(node.start_point.row + 1 - number))
    constants = [s.name for s in source.symbols if s.kind == "constant" and s.name.isupper()]
    changes = []
    for node in on_line(source, number):
        if "identifier" in node.type:
            same = [text_of(other) for other in nearby if _role(other) == _role(node)]
            names = constants if text_of(node).isupper() else same
            changes += [(node, name) for name in list(dict.fromkeys(names))[:_OTHER_NAMES]]
    return changed_lines(source, number, changes)


def _role(name: "Node") -> str:
    """Whether it is a member, something called, a constant or a plain variable."""
    before, after = name.prev_sibling, name.next_sibling
    if before and before.type in (".", "->"):
        is_called = (
            name.parent and name.parent.next_sibling and name.parent.next_sibling.type in _ARGUMENTS
        )
        return text_of(name) if is_called else "member"
    if text_of(name) in ("self", "cls") or (after and after.type in (*_ARGUMENTS, "parameters")):
        return text_of(name)
    return "constant" if text_of(name)[0].isupper() else "variable"


def on_line(source: Source, number: int) -> list["Node"]:
    return [node for node in nodes(source, number, number) if node.end_point.row == number - 1]


def _slips(node: "Node") -> Iterator[Change]:
    text, parts, parent = text_of(node), node.named_children, node.parent
    kind = parent.type if parent else ""
    if node.type in _OPPOSITES and kind == "comparison_operator":
        yield node, _OPPOSITES[node.type]
    elif text == "=" and kind not in ("assignment", "assignment_expression"):
        return
    elif not node.children and "string" not in node.type and "type_" not in kind:
        rivals = [rival for group in _RIVALS if text in group for rival in group]
        yield from ((node, r) for r in sorted(rivals, key=lambda r: r[0] != text[0]))
    elif re.match(r"not\b|!(?!=)", text) and len(parts) == 1 and len(node.children) == 2:
        yield node, text_of(parts[0])
    elif node.type in _BRANCHES and len(parts) == 3:
        yield (
            node,
            _swapped(node, parts[node.type != "conditional_expression" or "?" in text], parts[2]),
        )
    elif node.type == "slice" and len(node.children) == 2 and parts:
        yield node, _swapped(node, *node.children)
    elif node.type in _ARGUMENTS:
        yield from ((node, _swapped(node, a, b)) for a, b in pairwise(parts))
    elif len(node.children) == 3 and text_of(node.children[1]) in _ONE_WAY:
        yield node, _swapped(node, node.children[0], node.children[2])
    is_condition = parent and node == parent.child_by_field_name("condition") and "if" in kind
    if is_condition and not re.search(r"[<>=!]|\b(not|in|is)\b", text):
        yield node, f"(!{text})" if text.startswith("(") else f"not {text}"


def _renumbered(node: "Node", nearby: list[str]) -> Iterator[Change]:
    text = text_of(node)
    if node.type in _NUMBERS and text.isdigit():
        if node.parent and node.parent.type not in _COLLECTIONS:
            yield from ((node, str(n)) for n in (int(text) - 1, int(text) + 1) if n >= 0)
            yield from ((node, other) for other in nearby[:_OTHER_NAMES] if len(other) > 1)
    elif node.type in _ARGUMENTS and len(node.named_children) > 1:
        yield node, f"({', '.join(map(text_of, node.named_children[:-1]))})"
    elif node.type in _COLLECTIONS:
        yield from _one_more(node)
    elif "binary" in node.type and (stepped := re.fullmatch(r"(.+?) ?[-+] ?1", text)):
        yield node, stepped[1]


def _off_by_one(node: "Node") -> Iterator[Change]:
    text, parent = text_of(node), node.parent
    if parent and (node.type == "identifier" or re.fullmatch(r"len\(\w+\)|\w+\.length", text)):
        if "binary" in parent.type:
            yield from ((node, f"({text} {sign} 1)") for sign in "-+")
        elif parent.type in (*_INDEXING, *_ARGUMENTS) and node != parent.children[0]:
            yield from ((node, f"{text} {sign} 1") for sign in "-+")


def _one_more(node: "Node") -> Iterator[Change]:
    """A run of numbers that stops one short, at either end."""
    members = node.named_children
    if len(members) > 1 and all(text_of(member).isdigit() for member in members):
        values = [int(text_of(member)) for member in members]
        yield members[-1], f"{values[-1]}, {2 * values[-1] - values[-2]}"
        yield members[0], f"{2 * values[0] - values[1]}, {values[0]}"


def _swapped(node: "Node", first: "Node", second: "Node") -> str:
    whole, start = node.text or b"", node.start_byte
    before, after = whole[: first.start_byte - start], whole[second.end_byte - start :]
    between = whole[first.end_byte - start : second.start_byte - start]
    return b"".join([before, second.text or b"", between, first.text or b"", after]).decode()


def changed_lines(source: Source, number: int, changes: list[Change]) -> list[str]:
    line = source.lines[number - 1]
    data = line.encode()
    changed = (
        (data[: node.start_point.column] + new.encode() + data[node.end_point.column :]).decode()
        for node, new in changes
    )
    return [new for new in dict.fromkeys(changed) if new != line]
