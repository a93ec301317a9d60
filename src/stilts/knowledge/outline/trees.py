"""Outlines of the languages that have a tree-sitter grammar."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from stilts.knowledge.outline.patterns import PATTERNS
from stilts.knowledge.outline.symbols import (
    MAX_DEPTH,
    Definition,
    Outline,
    attach_comments,
    uncomment,
)
from stilts.workspace.syntax import grammar, parse

if TYPE_CHECKING:
    from tree_sitter import Node, Query

Captures = dict[str, list["Node"]]

_KINDS = ("function", "method", "class", "type", "constant", "scope", "closure")
_WRAPPERS = {
    "ambient_declaration",
    "const_declaration",
    "decorated_definition",
    "export_statement",
    "expression_statement",
    "lexical_declaration",
    "type_declaration",
    "var_declaration",
    "variable_declaration",
}
_NODES_A_LEVEL = 3
_MANY = 2_000
_COMMENT_LINE = re.compile(r"""^[ \t]*+#(?!.*(?:"{3}|'{3})).*""", re.M)
_DECORATORS = {"attribute_item", "decorator"}
_ALIAS = re.compile(r"[^=]*=\s*require\(")
_MODULE_OWNER = re.compile(r"^(module\.exports|module|exports|this)\b\.?|\.prototype$")
_LICENCE = re.compile(r"copyright|licen[sc]e|coding[:=]|^!", re.I)


def outline_tree(language: str, text: str, lines: list[str]) -> Outline:
    from tree_sitter import QueryCursor

    if language == "python" and text.count("#") > _MANY:
        text = _COMMENT_LINE.sub("", text)  # At each one, the parser reads all that follow it.
    root = parse(language, text).root_node
    if _is_garbled(root):
        return Outline()
    outline = Outline(doc=_docstring(root) or _opening_comment(root))
    found: dict[int, tuple[Node, str, Captures]] = {}
    cursor = QueryCursor(_query(language))
    cursor.set_max_start_depth(_NODES_A_LEVEL * MAX_DEPTH)
    for _, captures in sorted(cursor.matches(root), key=lambda m: m[0]):
        if "call" in captures:
            callee = captures["call"][0]
            outline.calls.setdefault(_text(callee), []).append(callee.start_point[0] + 1)
        elif "import" in captures:
            outline.imports += _imported(captures)
        else:
            kind = next(kind for kind in _KINDS if kind in captures)
            found.setdefault(captures[kind][0].id, (captures[kind][0], kind, captures))
    outline.definitions = list(_definitions(list(found.values())))
    marks = ("#",) if language == "python" else ("//",)
    attach_comments(outline.definitions, lines, marks)
    return outline


def _is_garbled(root: Node) -> bool:
    """A query takes time by the square of the loose tokens in a part that did not parse."""
    broken = [root] if root.has_error else []
    while broken:
        node = broken.pop()
        if node.is_error and node.child_count - node.named_child_count > _MANY:
            return True
        broken += (child for child in node.children if child.has_error)
    return False


@cache
def _query(language: str) -> Query:
    from tree_sitter import Query

    return Query(grammar(language), PATTERNS[language])


def _definitions(found: list[tuple[Node, str, Captures]]) -> Iterator[Definition]:
    enclosing: list[tuple[int, Definition]] = []
    local_until = 0
    for node, kind, captures in sorted(found, key=lambda f: (f[0].start_byte, -f[0].end_byte)):
        while enclosing and enclosing[-1][0] < node.end_byte:
            enclosing.pop()
        if kind == "constant" and (node.end_byte <= local_until or _ALIAS.match(_text(node))):
            continue
        if kind not in ("class", "scope"):
            local_until = max(local_until, node.end_byte)
        if kind == "closure":
            continue
        parent = enclosing[-1][1] if enclosing else None
        definition = _definition(node, kind, captures, parent)
        # typedef struct name {...} name; defines one thing, not two.
        if not parent or (parent.name, parent.start) != (definition.name, definition.start):
            enclosing.append((node.end_byte, definition))
            if kind != "scope":
                yield definition


def _definition(node: Node, kind: str, captures: Captures, parent: Definition | None) -> Definition:
    name = _name(captures["name"][0])
    owner = _MODULE_OWNER.sub("", _name(captures["owner"][0])) if "owner" in captures else ""
    if parent and parent.kind == "scope":
        owner, parent = parent.name, parent.parent
    if kind == "function" and (owner or (parent and parent.kind == "class")):
        kind = "method"
    body = _body(node)
    whole = first = _with_wrappers(node)
    while (before := first.prev_named_sibling) and before.type in _DECORATORS:
        first = before
    row, column = whole.end_point
    source = node.text or b""
    head = source[: body.start_byte - node.start_byte] if body else source.partition(b"\n")[0]
    return Definition(
        name,
        kind,
        start=first.start_point[0] + 1,
        end=row + 1 if column else row,
        signature=head.decode(errors="replace").rstrip(" \t\n:{"),
        doc=_docstring(body) if body else _string(node.next_named_sibling),
        owner=owner,
        parent=parent,
    )


def _name(node: Node) -> str:
    """The identifier inside a declarator or a type: `*name(int)`, `*Name[T]`."""
    while inner := _inner(node):
        node = inner
    return _text(node)


def _inner(node: Node) -> Node | None:
    if node.type in ("pointer_type", "parenthesized_declarator") and node.named_children:
        return node.child_by_field_name("type") or node.named_children[-1]
    return node.child_by_field_name("declarator") or node.child_by_field_name("type")


def _body(node: Node) -> Node | None:
    value = node.child_by_field_name("value") or node.child_by_field_name("right")
    return (value or node).child_by_field_name("body")


def _with_wrappers(node: Node) -> Node:
    """The whole statement, unless it is a group that defines other things too."""
    while (parent := node.parent) and parent.type in _WRAPPERS:
        if parent.named_child_count > 8 or sum(c.type == node.type for c in parent.children) > 1:
            break
        node = parent
    return node


def _docstring(block: Node) -> str:
    if block.type not in ("module", "block"):
        return ""
    statement = block.named_child(0) if block.named_child_count else None
    while statement and statement.type == "comment":
        statement = statement.next_named_sibling
    return _string(statement)


def _string(statement: Node | None) -> str:
    """The content of a Python string that stands as a statement."""
    string = statement.child(0) if statement and statement.type == "expression_statement" else None
    parts = string.children if string and string.type == "string" else []
    return "".join(_text(part) for part in parts if part.type == "string_content")


def _opening_comment(root: Node) -> str:
    blocks: list[list[str]] = []
    node, row = root.child(0) if root.child_count else None, -2
    while node and node.type.endswith("comment"):
        if node.start_point[0] > row + 1:
            blocks.append([])
        blocks[-1].append(_text(node).rstrip())
        row, node = node.end_point[0], node.next_sibling
    return next((doc for doc in map(uncomment, blocks) if not _LICENCE.search(doc)), "")


def _imported(captures: Captures) -> list[str]:
    module = _text(captures["import"][0]).strip('"<>`')
    if "member" in captures:
        package = module if module.endswith(".") else f"{module}."
        return [package + _text(captures["member"][0])]
    prefix, brace, members = module.partition("{")
    if brace:
        return [prefix + member for member in re.findall(r"[\w:]+", members)]
    return [module.partition(" as ")[0]]


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
