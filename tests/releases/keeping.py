"""A used home and its workspace as a folder of readable files, and back.

Databases are kept as SQL. What depends on the machine is a name between @ signs, which is worked
out here and not by Stilts, so that a change to how it names its folders fails the tests.
"""

import hashlib
import json
import os
import sqlite3
from contextlib import closing

from tests.support.files import contents, lay_out

PROJECT_CONFIG = ".stilts/config.toml"

_LEFT_OUT = ("index/", "documents/", "locks/", "runtime/", "snapshots/lock", "snapshots/reserve")


def pack(base, url, into):
    """`base` holds `home` and `project`."""
    files = {}
    for name, data in contents(base).items():
        if data is not None and not name.removeprefix("home/").startswith(_LEFT_OUT):
            files |= {f"{name}.sql": _dump(base / name)} if name.endswith(".db") else {name: data}
    names = _names(base, url, files[f"project/{PROJECT_CONFIG}"])
    lay_out(into, _replaced(files, {value: name for name, value in names.items()}))


def unpack(kept, base, url):
    files = {name: data for name, data in contents(kept).items() if data is not None}
    files = _replaced(files, _names(base, url, files[f"project/{PROJECT_CONFIG}"]))
    lay_out(base, files)
    for path in (base / name for name in files):
        path.chmod(0o644)  # Undo compares modes, and the umask may be another.
        if path.suffix == ".sql":
            with closing(sqlite3.connect(path.with_suffix(""))) as database:
                database.executescript(path.read_text("utf-8"))
            path.unlink()


def _names(base, url, trusted):
    project = base / "project"
    key = hashlib.sha256(os.fsencode(project)).hexdigest()
    mark = hashlib.sha256(bytes(project / PROJECT_CONFIG) + b"\0" + trusted).hexdigest()
    return {
        "@BASE@": json.dumps(str(base), ensure_ascii=False)[1:-1],
        "@URL@": url,
        "@KEY20@": key[:20],
        "@KEY16@": key[:16],
        "@TRUST@": mark,
    }


def _replaced(files, replacements):
    for old, new in replacements.items():
        files = {
            name.replace(old, new): data.replace(old.encode(), new.encode())
            for name, data in files.items()
        }
    return files


def _dump(path):
    """sqlite3's own dump cannot be loaded if it holds a full-text table."""
    with closing(sqlite3.connect(path)) as database:
        [(version,)] = database.execute("PRAGMA user_version")
        lines = ["BEGIN", f"PRAGMA user_version = {version}"]
        shadows = {row[1] for row in database.execute("PRAGMA table_list") if row[2] == "shadow"}
        for kind, name, sql in database.execute("SELECT type, name, sql FROM sqlite_schema"):
            if sql and name not in shadows:
                lines.append("DELETE FROM sqlite_sequence" if name == "sqlite_sequence" else sql)
                lines += _inserts(database, name, "VIRTUAL" in sql) if kind == "table" else []
    return "".join(f"{line};\n" for line in [*lines, "COMMIT"]).encode()


def _inserts(database, table, is_virtual):
    columns = ["rowid"] * is_virtual + [
        c[1] for c in database.execute(f"PRAGMA table_info({table})")
    ]
    listed = f" ({', '.join(columns)})" * is_virtual
    rows = database.execute(f"SELECT {', '.join(f'quote({c})' for c in columns)} FROM {table}")
    return [f"INSERT INTO {table}{listed} VALUES ({', '.join(row)})" for row in rows]
