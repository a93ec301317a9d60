"""What the playbooks need to know from a file's syntax tree."""

import ast
import re
import sys
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING

from stilts.agent.playbooks.steps.source import Edit, Source
from stilts.knowledge.outline import Symbol
from stilts.workspace.syntax import syntax_error

if TYPE_CHECKING:
    from tree_sitter import Node

_WELL_KNOWN = {
    "collections": "Counter OrderedDict defaultdict deque namedtuple",
    "dataclasses": "dataclass",
    "decimal": "Decimal",
    "functools": "lru_cache partial reduce wraps",
    "io": "BytesIO StringIO",
    "pathlib": "Path",
    "typing": "Any Callable Dict IO Iterable Iterator List Optional Sequence Set Tuple Union",
}
_COMMENT = re.compile(r"\s*(#(?!define|include|if|endif|\[)|//|/\*|\*( |/|$)|;)")


def nodes(source: Source, first: int, last: int) -> Iterator["Node"]:
    """Those that start on the given lines, each before its children."""
    pending = [source.tree.root_node] if source.tree else []
    while pending:
        node = pending.pop()
        if node.start_point.row < last and node.end_point.row >= first - 1:
            if node.start_point.row >= first - 1:
                yield node
            pending += reversed(node.children)


def identifiers(source: Source, name: str, first: int, last: int) -> list["Node"]:
    return [
        node
        for node in nodes(source, first, last)
        if "identifier" in node.type and not node.children and node.text == name.encode()
    ]


def comment_lines(source: Source, first: int, last: int) -> set[int]:
    """Those that hold nothing else. Only the parser can tell a comment's `*` from a product's."""
    return {
        row + 1
        for node in nodes(source, first, last)
        if "comment" in node.type
        for row in range(node.start_point.row, min(node.end_point.row + 1, len(source.lines)))
        if source.lines[row].strip() in text_of(node)
    }


def is_remark(line: str) -> bool:
    return not line.strip() or _COMMENT.match(line) is not None


def text_of(node: "Node") -> str:
    return (node.text or b"").decode()


def docstring_lines(source: Source, first: int, last: int) -> set[int]:
    return {
        row + 1
        for node in nodes(source, first, last)
        if node.type == "expression_statement" and [c.type for c in node.children] == ["string"]
        for row in range(node.start_point.row, node.end_point.row + 1)
    }


def header_end(source: Source, symbol: Symbol) -> int:
    """The line on which a definition's signature ends and its body opens."""
    for node in nodes(source, symbol.start, symbol.end):
        if body := node.child_by_field_name("body"):
            opener = body
            if source.language == "python":
                opener = next((child for child in node.children if child.type == ":"), body)
            return opener.start_point.row + 1
    return symbol.start


def flaw(edit: Edit) -> str | None:
    """What the edit breaks, as far as that shows without running anything."""
    before, after = edit.before, edit.after
    if not syntax_error(before.path, before.text) and (why := syntax_error(after.path, after.text)):
        return f"it does not parse ({why})"
    if names := _undefined(after) - _undefined(before):
        return f"it uses {min(names)}, which is not defined"
    if names := _unset_attributes(after) - _unset_attributes(before):
        return f"it uses self.{min(names)}, which nothing sets"
    return None


def with_imports(edit: Edit) -> Edit:
    """Import what new Python code uses from the standard library."""
    after = edit.after
    missing = _undefined(after) - _undefined(edit.before)
    modules = sorted(missing & sys.stdlib_module_names)
    lines = [f"import {module}" for module in modules if f"{module}." in after.text]
    for module, offered in _WELL_KNOWN.items():
        if names := sorted(missing.intersection(offered.split())):
            lines.append(f"from {module} import {', '.join(names)}")
    if not lines:
        return edit
    top = 0
    for position, statement in enumerate(ast.parse(after.text).body):
        is_future = isinstance(statement, ast.ImportFrom) and statement.module == "__future__"
        if not is_future and (position or not isinstance(statement, ast.Expr)):
            opener = next(iter(getattr(statement, "decorator_list", ())), statement)
            top = top or opener.lineno - 1
            break
        top = statement.end_lineno or top
    return Edit(edit.before, after.inserting(top, lines).after)


def _undefined(source: Source) -> set[str]:
    if source.language != "python" or syntax_error(source.path, source.text):
        return set()
    from pyflakes.checker import Checker
    from pyflakes.messages import UndefinedName

    with warnings.catch_warnings(action="ignore"):
        messages = Checker(ast.parse(source.text), source.path).messages
    return {str(m.message_args[0]) for m in messages if isinstance(m, UndefinedName)}


def _unset_attributes(source: Source) -> set[str]:
    """Those that a Python class reads from `self`, and can get from nowhere."""
    if source.language != "python" or syntax_error(source.path, source.text):
        return set()
    if re.search(r"__getattr__|__dict__|setattr\(self", source.text):
        return set()
    with warnings.catch_warnings(action="ignore"):
        classes = [n for n in ast.walk(ast.parse(source.text)) if isinstance(n, ast.ClassDef)]
    return {name for each in classes if not each.bases for name in _only_read(each)}


def _only_read(owner: ast.ClassDef) -> set[str]:
    fields = [line for line in owner.body if isinstance(line, ast.Assign | ast.AnnAssign)]
    known = {node.id for line in fields for node in ast.walk(line) if isinstance(node, ast.Name)}
    read = set()
    for node in ast.walk(owner):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            known.add(node.name)
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            known.add(node.attr)
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self":
            read.add(node.attr)
    return read - known - set(dir(object))
