"""Definitions, and the calls and imports that link them. Calls are matched by name alone."""

import json
import re
import sqlite3
from collections.abc import Iterable

from stilts.core.messages import Frozen
from stilts.knowledge.database import FILE_SHIFT, id_range, is_storable, quoted
from stilts.knowledge.imports import Resolver
from stilts.knowledge.outline import Symbol
from stilts.knowledge.words import searchable

_SYMBOLS = f"""
SELECT path, name, qualified, kind, start, end, signature, summary
FROM symbols JOIN files ON files.id = symbols.id >> {FILE_SHIFT}
"""
_QUALIFIER = re.compile(r"::|#|->")


class Call(Frozen):
    path: str
    line: int
    caller: Symbol | None
    """The innermost definition around the call, or None at the top of a file."""


def files(db: sqlite3.Connection) -> list[str]:
    return [path for (path,) in db.execute("SELECT path FROM files WHERE size ORDER BY path")]


def symbols(db: sqlite3.Connection, path: str) -> list[Symbol]:
    row = db.execute("SELECT id FROM files WHERE path = ?", (path,)).fetchone()
    return _select(db, "symbols.id BETWEEN ? AND ?", id_range(row[0])) if row else []


def innermost(outline: Iterable[Symbol], line: int) -> Symbol | None:
    around = [symbol for symbol in outline if symbol.start <= line <= symbol.end]
    return around[-1] if around else None


def definitions(db: sqlite3.Connection, name: str) -> list[Symbol]:
    if not is_storable(name):
        return []
    written = name.strip().strip("`").removesuffix("()")
    dotted = _QUALIFIER.sub(".", written)
    bare = dotted.rpartition(".")[2]
    named = _select(db, "name IN (?, ?) ORDER BY standing DESC, path, start", (written, bare))
    for fold in (str, str.casefold):
        found = [
            symbol
            for symbol in named
            if fold(symbol.name) == fold(written)
            or fold(_full_name(symbol)).endswith(fold(f".{dotted}"))
        ]
        if found:
            return found
    return []


def mentions(db: sqlite3.Connection, identifier: str) -> list[str]:
    if not identifier.strip() or not is_storable(identifier):
        return []
    match = quoted(searchable(identifier).split(), "AND")
    narrowed = "AND passages.id IN (SELECT rowid FROM terms(:match))" if match else ""
    rows = db.execute(
        f"SELECT path, text FROM passages JOIN files ON files.id = passages.id >> {FILE_SHIFT} "
        f"WHERE instr(text, :identifier) {narrowed}",
        {"identifier": identifier, "match": match},
    )
    whole = re.compile(rf"(?<!\w){re.escape(identifier)}(?!\w)")
    return sorted({path for path, text in rows if whole.search(text)})


def callers(db: sqlite3.Connection, name: str) -> list[Call]:
    bare = _QUALIFIER.sub(".", name).rpartition(".")[2]
    calls = []
    for path in mentions(db, bare):
        if lines := _links(db, path)[1].get(bare):
            outline = symbols(db, path)
            calls += [
                Call(path=path, line=n, caller=innermost(outline, n)) for n in sorted({*lines})
            ]
    return calls


def callees(db: sqlite3.Connection, caller: Symbol) -> list[Symbol]:
    """Of several definitions with one name, those in the same file or an imported one are meant."""
    imported = set(imports(db, caller.path))
    found: list[Symbol] = []
    for name, lines in _links(db, caller.path)[1].items():
        if any(caller.start <= line <= caller.end for line in lines):
            named = _select(db, "name = ? AND kind IN ('function', 'method', 'class')", (name,))
            named = [symbol for symbol in named if symbol.name == name]
            near = [s for s in named if s.path == caller.path] or [
                s for s in named if s.path in imported
            ]
            found += near or (named if len(named) == 1 else [])
    return found


def imports(db: sqlite3.Connection, path: str) -> list[str]:
    return Resolver(files(db)).resolve(path, _links(db, path)[0])


def import_graph(db: sqlite3.Connection) -> dict[str, list[str]]:
    resolver = Resolver(files(db))
    rows = db.execute("SELECT path, imports FROM files JOIN links ON file = id ORDER BY path")
    return {path: resolver.resolve(path, json.loads(names)) for path, names in rows}


def _links(db: sqlite3.Connection, path: str) -> tuple[list[str], dict[str, list[int]]]:
    row = db.execute(
        "SELECT imports, calls FROM files JOIN links ON file = id WHERE path = ?", (path,)
    ).fetchone()
    return (json.loads(row[0]), json.loads(row[1])) if row else ([], {})


def _select(db: sqlite3.Connection, condition: str, values: tuple[str | int, ...]) -> list[Symbol]:
    rows = db.execute(f"{_SYMBOLS} WHERE {condition}", values)
    return [Symbol(**dict(zip(Symbol.model_fields, row, strict=True))) for row in rows]


def _full_name(symbol: Symbol) -> str:
    module = symbol.path.rpartition(".")[0].removesuffix("/__init__").replace("/", ".")
    return f".{module}.{symbol.qualified}"
