"""The real command, on a home that a newer release wrote or that is damaged."""

import json
import sqlite3
from contextlib import closing
from functools import partial

import pytest

from stilts.core.errors import StiltsError
from stilts.core.messages import Message
from stilts.knowledge.memory.memory import Memory
from stilts.knowledge.memory.store import Memories
from stilts.store.sessions import Store
from tests.support import cli
from tests.support.cli import error_of
from tests.support.files import contents, lay_out

NEWER = "written by a newer Stilts. Upgrade"
EDIT = ("tool", "write_file", json.dumps({"path": "notes.md", "content": "Changed."}))
READERS = [("sessions.db", ("ask", "--resume", "Hi")), ("memory.db", ("memory", "list"))]


@pytest.fixture
def stilts(home, tmp_path, model_server):
    lay_out(tmp_path, {"notes.md": "The heron nests here.\n"})
    Memories(home, tmp_path).add(Memory("Releases are cut on Tuesdays"))
    with Store(home) as store:
        for name in ("first", "second"):
            store.read(store.create(tmp_path, name)).append(Message.user(f"The {name} words"))
    return partial(cli.stilts, cwd=tmp_path)


def change(database, script):
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript(script)


@pytest.mark.parametrize(("name", "command"), READERS)
def test_a_newer_database_is_refused_untouched(stilts, home, name, command):
    change(home / name, "PRAGMA journal_mode = DELETE; PRAGMA user_version = 999")
    before = contents(home)
    assert f"{home / name} was {NEWER}" in error_of(stilts(*command))
    assert contents(home) == before


def test_a_session_that_is_open_during_an_upgrade_writes_no_more(home, tmp_path):
    with Store(home) as store, store.claim(store.create(tmp_path)) as log:
        change(home / "sessions.db", "PRAGMA user_version = 999")
        with pytest.raises(StiltsError, match=NEWER):
            log.append(Message.user("Too late"))


def test_a_newer_home_is_refused_untouched(stilts, home):
    assert (home / "format").read_text() == "1\n"
    (home / "format").write_text("2\n")
    before = contents(home)
    for command in (("sessions",), ("memory", "add", "New"), ("config", "trust"), EDIT):
        assert f"{home} was {NEWER}" in error_of(stilts(*command))
    assert contents(home) == before


def test_newer_snapshots_are_neither_undone_nor_pruned(stilts, home, tmp_path):
    stilts(*EDIT)
    assert (home / "snapshots" / "format").read_text() == "1\n"
    [record] = home.glob("snapshots/*/turns/*")
    record.write_text('{"steps": []}')
    (home / "snapshots" / "format").write_text("2\n")
    before = contents(home), contents(tmp_path)
    for command in (("undo",), ("tool", "write_file", '{"path": "b.md", "content": "b"}')):
        assert NEWER in stilts(*command).stderr
    assert (contents(home), contents(tmp_path)) == before


def test_a_newer_setting_is_named_and_left_in_its_file(stilts, home):
    (home / "config.toml").write_text(text := "[later]\nlevel = 3\n")
    assert "unknown key later.level" in error_of(stilts("ask", "Hi"))
    assert (home / "config.toml").read_text() == text


@pytest.mark.parametrize(
    ("folder", "command"),
    [
        ("index", ("tool", "search_index", '{"query": "heron"}')),
        ("documents", ("tool", "document_ingest", '{"path": "notes.md"}')),
    ],
)
def test_a_newer_cache_is_made_anew(stilts, home, folder, command):
    stilts(*command)
    [cache] = (home / folder).glob("*.db")
    change(cache, "DROP TABLE passages; PRAGMA user_version = 999")
    assert "The heron nests here." in stilts(*command).stdout


def test_small_records_in_an_unknown_form_count_as_absent(stilts, home, model_server):
    model_server.default = "Hello."
    stilts("ask", "Hi")
    names = ["builds/active.json", "runtime/server.json", *map(str, home.glob("runtime/slots/*"))]
    lay_out(home, dict.fromkeys(names, '[{"format": 2}]'))
    assert stilts("ask", "--resume", "Again").stdout == "Hello.\n"
    assert stilts("runtime", "status").returncode == 0


@pytest.mark.parametrize("start", [0, 4096], ids=["header", "pages"])
@pytest.mark.parametrize(("name", "command"), READERS)
def test_a_damaged_database_is_named_and_left_for_rescue(stilts, home, name, command, start):
    data = (home / name).read_bytes()
    (home / name).write_bytes(damaged := data[:start].ljust(len(data), b"\xff"))
    line = error_of(stilts(*command))
    assert str(home / name) in line and "move the damaged file aside" in line
    assert (home / name).read_bytes() == damaged


@pytest.mark.parametrize("damage", ["kind = 'unknown'", "body = substr(body, 1, 20)"])
def test_a_damaged_entry_costs_only_its_own_session(stilts, home, damage):
    change(home / "sessions.db", f"UPDATE entries SET {damage} WHERE body LIKE '%first%'")
    assert "has a damaged entry" in error_of(stilts("sessions", "show", "first"))
    assert "The second words" in stilts("sessions", "show", "second").stdout
    assert stilts("sessions", "delete", "first").returncode == 0
