import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from stilts.core.errors import StiltsError, UsageError
from stilts.core.messages import Image, Message, ToolCall
from stilts.core.model import Usage
from stilts.store import database
from stilts.store.log import Evidence, RunEnd
from stilts.store.sessions import Store


@pytest.fixture
def store(home):
    with Store(home) as store:
        yield store


def used(store, workspace, name=""):
    session = store.create(workspace, name)
    store.read(session).append(Message.user(f"Hello from {name}"))
    return session


def query(home, sql):
    with closing(sqlite3.connect(home / "sessions.db")) as connection:
        return connection.execute(sql).fetchall()


def test_the_store_is_private_versioned_and_in_wal_mode(store, home):
    assert query(home, "PRAGMA journal_mode") == [("wal",)]
    assert query(home, "PRAGMA user_version") == [(len(database.MIGRATIONS),)]
    assert sys.platform == "win32" or (home / "sessions.db").stat().st_mode & 0o077 == 0


def test_every_kind_of_entry_can_be_read_by_another_as_soon_as_it_is_written(store, home, tmp_path):
    call = ToolCall(name="read_file", arguments={"path": "é\0.py", "start": 2})
    bodies = [
        Message(role="user", parts=(Image(media_type="image/png", base64="AAAA"),)),
        Message.assistant("Looking.", thinking="Hm.", calls=(call,)),
        Evidence(call=call, status="done", text="'); DROP TABLE entries; --"),
        RunEnd(status="done", usage=Usage(3, 2, 1), changed=("a.py",)),
    ]
    session = store.create(tmp_path)
    with store.claim(session) as log, Store(home) as follower:
        for count, body in enumerate(bodies, 1):
            log.append(body)
            assert [entry.body for entry in follower.read(session).entries] == bodies[:count]


def test_a_branch_hides_the_old_path_and_deletes_nothing(store, home, tmp_path):
    session = store.create(tmp_path)
    log = store.read(session)
    log.append(Message.user("root"))
    log.branch_before(log.append(Message.assistant("old")))
    log.append(Message.assistant("new"))
    assert [message.text for message in store.read(session).messages] == ["root", "new"]
    assert query(home, "SELECT count(*) FROM entries") == [(3,)]


def test_one_process_runs_a_session_and_its_death_frees_it(store, home, tmp_path):
    session = store.create(tmp_path)
    script = (
        "import pathlib, sys\n"
        "from stilts.core.messages import Message\n"
        "from stilts.store.sessions import Store\n"
        "store = Store(pathlib.Path(sys.argv[1]))\n"
        "with store.claim(store.find(sys.argv[2])) as log:\n"
        "    log.append(Message.user('before the crash'))\n"
        "    input('ready\\n')\n"
    )
    command = [sys.executable, "-c", script, home, session.id]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        assert other.stdout.readline().strip() == b"ready"
        with pytest.raises(StiltsError, match="open in another process"), store.claim(session):
            pass
        other.kill()
        other.wait()
    with store.claim(session) as log:
        assert log.messages == [Message.user("before the crash")]


def test_a_new_store_can_be_opened_by_several_at_once(home, tmp_path):
    def use(number):
        with Store(home) as store:
            used(store, tmp_path, str(number))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(use, range(4)))
    assert query(home, "SELECT count(*) FROM entries") == [(4,)]


def test_a_migration_keeps_the_data_and_a_failed_one_changes_nothing(home, tmp_path, monkeypatch):
    with Store(home) as store:
        session = used(store, tmp_path, "old")
    released, step = database.MIGRATIONS, "CREATE TABLE later (x)"
    monkeypatch.setattr(database, "MIGRATIONS", (*released, (step, "not SQL")))
    with pytest.raises(StiltsError):
        Store(home)
    monkeypatch.setattr(database, "MIGRATIONS", (*released, (step,)))
    with Store(home) as store:
        assert store.first_prompt(session) == "Hello from old"
    assert query(home, "SELECT * FROM later") == []
    monkeypatch.setattr(database, "MIGRATIONS", released)
    with pytest.raises(StiltsError, match="newer Stilts"):
        Store(home)


def test_a_damaged_store_is_named_and_left_as_it_is(home):
    (home / "sessions.db").write_bytes(damaged := b"not a database" * 100)
    with pytest.raises(StiltsError, match=r"sessions\.db.*move the damaged file aside"):
        Store(home)
    assert (home / "sessions.db").read_bytes() == damaged


def test_a_session_is_found_by_id_name_or_the_start_of_its_id(store, tmp_path):
    session, _ = used(store, tmp_path, "100%"), used(store, tmp_path)
    for wanted in (session.id, "100%", session.id[:9].upper()):
        assert store.find(wanted).id == session.id
    for wanted in ("%", "", "nothing"):
        with pytest.raises(UsageError, match="stilts sessions"):
            store.find(wanted)


def test_recent_sessions_are_those_last_spoken_in(store, tmp_path):
    first, second = used(store, tmp_path), used(store, tmp_path)
    elsewhere = used(store, tmp_path / "other")
    store.create(tmp_path)
    store.read(first).append(Message.user("again"))
    assert [session.id for session in store.recent(tmp_path)] == [first.id, second.id]
    assert [session.id for session in store.recent(limit=2)] == [first.id, elsewhere.id]


def test_a_deleted_sessions_prompts_leave_the_history(store, tmp_path):
    gone, _ = used(store, tmp_path, "café"), used(store, tmp_path, "other")
    for text in ("Hello from café", "Hello from other", "Hello"):
        store.keep_typed(tmp_path, text)
    store.delete(gone)
    assert store.typed(tmp_path) == ["Hello from other", "Hello"]


def test_a_home_may_have_any_name(tmp_path):
    with Store(home := tmp_path / "a #b %41 é") as store:
        used(store, tmp_path)
    assert query(home, "SELECT count(*) FROM entries") == [(1,)]
