"""Which language a file is in, and whether it parses."""

import json
import warnings
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import PurePath
from typing import TYPE_CHECKING

from stilts.workspace.toml import parse_toml

if TYPE_CHECKING:
    import tree_sitter

MAX_CODE_CHARS = 1_000_000
"""Longer code is not parsed, as its tree can take 200 times its size in memory."""

_SUFFIXES = {
    "python": (".py", ".pyi", ".pyw"),
    "javascript": (".js", ".jsx", ".mjs", ".cjs"),
    "typescript": (".ts", ".mts", ".cts"),
    "tsx": (".tsx",),
    "go": (".go",),
    "rust": (".rs",),
    "c": (".c", ".h"),
    "java": (".java",),
}
_LANGUAGES = {suffix: language for language, suffixes in _SUFFIXES.items() for suffix in suffixes}


def language_of(name: str) -> str | None:
    return _LANGUAGES.get(PurePath(name).suffix.lower())


@cache
def grammar(language: str) -> "tree_sitter.Language":
    from tree_sitter import Language

    if language in ("typescript", "tsx"):
        return Language(getattr(import_module("tree_sitter_typescript"), f"language_{language}")())
    return Language(import_module(f"tree_sitter_{language}").language())


def parse(language: str, text: str) -> "tree_sitter.Tree":
    """The tree's offsets count bytes of UTF-8."""
    from tree_sitter import Parser

    return Parser(grammar(language)).parse(text.encode(errors="replace"))


def syntax_error(name: str, text: str) -> str | None:
    """The first error, with its line. None if it parses, or is of a kind that is not checked."""
    language = language_of(name)
    if language and len(text) > MAX_CODE_CHARS:
        return None
    if language and language != "python":
        return _tree_error(language, text)
    check = _python_error if language else _DATA_CHECKS.get(PurePath(name).suffix.lower())
    try:
        return check(text) if check else None
    except (RecursionError, MemoryError):
        return "it is nested too deeply to parse"
    except ValueError as error:
        return str(error)


def _tree_error(language: str, text: str) -> str | None:
    node = parse(language, text).root_node
    if not node.has_error:
        return None
    while child := next((child for child in node.children if child.has_error), None):
        node = child
    row, _column = node.start_point
    return f"line {row + 1}: " + (f"missing {node.type}" if node.is_missing else "invalid syntax")


def _python_error(text: str) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(text, "<edit>", "exec", dont_inherit=True)
    except SyntaxError as error:
        return f"line {error.lineno or 1}: {error.msg}"
    return None


def _json_error(text: str) -> str | None:
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        return f"line {error.lineno}: {error.msg}"
    return None


def _toml_error(text: str) -> str | None:
    parse_toml(text)
    return None


def _yaml_error(text: str) -> str | None:
    import yaml

    try:
        # Events only: building values would reject custom tags, and expand aliases.
        for _event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            pass
    except yaml.MarkedYAMLError as error:
        return f"line {error.problem_mark.line + 1 if error.problem_mark else 1}: {error.problem}"
    except yaml.YAMLError as error:
        return " ".join(str(error).split())
    return None


def _xml_error(text: str) -> str | None:
    from xml.parsers import expat

    try:
        expat.ParserCreate().Parse(text, True)
    except expat.ExpatError as error:
        return f"line {error.lineno}: {expat.ErrorString(error.code)}"
    return None


_DATA_CHECKS: dict[str, Callable[[str], str | None]] = {
    ".json": _json_error,
    ".ipynb": _json_error,
    ".toml": _toml_error,
    ".yaml": _yaml_error,
    ".yml": _yaml_error,
    ".xml": _xml_error,
    ".svg": _xml_error,
}
