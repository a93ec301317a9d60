"""The real command, when a server or a download dies under it or others run beside it."""

import json
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from stilts.store.sessions import Store
from tests.support import cli
from tests.support.files import contents
from tests.support.server import call, say

SERVER_THAT_STALLS = """
import sys
from tests.support.server import MockServer, call, hang, llama_props
with MockServer(props=llama_props(tools=True)) as server:
    server.queue(call("write_file", path="note.txt", content="Hello."), hang("I wrote ha"))
    print(server.url, flush=True)
    server.hanging.wait()
    print("in mid-reply", flush=True)
    sys.stdin.read()
"""
NEXT_RELEASE = """
import sys
from stilts.frontends.cli.main import main
from stilts.store import database
database.MIGRATIONS += (("CREATE TABLE later (x)", "INSERT INTO later VALUES (1)"),)
import stilts.store.sessions
print(flush=True)
sys.stdin.readline()
main()
"""
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}


@pytest.fixture
def stilts(tmp_path):
    return partial(cli.stilts, cwd=tmp_path)


def test_a_killed_server_costs_only_the_reply_that_it_was_writing(stilts, model_server, tmp_path):
    script, repository = [sys.executable, "-c", SERVER_THAT_STALLS], Path(__file__).parents[2]
    with ThreadPoolExecutor() as pool, subprocess.Popen(script, cwd=repository, **PIPES) as server:
        url = server.stdout.readline().strip()
        asking = pool.submit(stilts, "ask", "--url", url, "Write a note")
        assert server.stdout.readline() == "in mid-reply\n"
        server.kill()
    done = asking.result()
    assert (done.returncode, done.stdout) == (1, "")
    for words in ("lost in mid-reply", f"Cannot reach {url}", "Changed: note.txt"):
        assert words in done.stderr
    model_server.queue("Here again.")
    assert stilts("ask", "--resume", "Still there?").stdout == "Here again.\n"
    roles = [message["role"] for message in model_server.chats[-1]["messages"]]
    assert roles == ["system", "user", "assistant", "tool", "assistant", "user"]
    assert stilts("undo").returncode == 0 and contents(tmp_path) == {}


def test_a_download_goes_on_from_where_the_network_and_then_a_kill_left_it(
    stilts, hub, tiny, library, home, tmp_path
):
    whole = tiny.path.read_bytes()
    library.remove(tiny)
    hub.repos["test/ready"] = {"ready-Q8_0.gguf": whole}
    hub.requests.clear()
    hub.cuts = [10_000, 0]
    broken = stilts("models", "pull", "test/ready")
    assert broken.returncode == 1 and "downloads resume" in broken.stderr

    [part] = home.rglob("*.part")
    hub.cuts, hub.stalls = [20_000], True
    with subprocess.Popen([*cli.COMMAND, "models", "pull", "test/ready"], cwd=tmp_path) as pull:
        while part.stat().st_size == 10_000 and pull.poll() is None:
            time.sleep(0.01)
        pull.kill()
    kept = part.stat().st_size
    assert library.list() == []

    assert "Resuming" in stilts("models", "pull", "test/ready").stderr
    assert hub.downloads()[-1] == ("ready-Q8_0.gguf", f"bytes={kept}-") and kept > 10_000
    assert library.find("ready").path.read_bytes() == whole


def test_four_commands_share_a_new_home_and_one_workspace(stilts, model_server, home, tmp_path):
    def reply(request):
        name, step = request["messages"][1]["content"].split()[0], len(request["messages"]) // 2
        steps = [
            call("write_file", path=f"{name}.txt", content=name),
            call("remember", content=f"The {name} file holds its own name"),
            call("search_index", query=name),
            say(f"Finished {name}."),
        ]
        return steps[step - 1]

    model_server.default, names = reply, ["alder", "birch", "cedar", "larch"]
    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(partial(stilts, "ask", "--approve", "all"), names))
    assert [run.stdout.splitlines()[0] for run in runs] == [f"Finished {n}." for n in names]
    with Store(home) as store:
        logs = [store.read(session) for session in store.recent()]
    assert [[each.status for each in log.evidence] for log in logs] == [["done"] * 3] * 4
    assert len(json.loads(stilts("memory", "list", "--json").stdout)) == 4
    with ThreadPoolExecutor(4) as pool:
        assert [run.returncode for run in pool.map(stilts, ["undo"] * 4)] == [0] * 4
    assert contents(tmp_path) == {}


def test_four_commands_that_all_find_an_older_store_migrate_it_once(
    stilts, model_server, home, tmp_path
):
    model_server.queue("Hello.")
    stilts("ask", "--name", "older", "Hi")
    command = [sys.executable, "-c", NEXT_RELEASE, "sessions"]
    four = [subprocess.Popen(command, cwd=tmp_path, **PIPES) for _ in range(4)]
    for process in four:
        process.stdout.readline()
    for process in four:
        print(file=process.stdin, flush=True)
    assert ["older" in process.communicate()[0] for process in four] == [True] * 4
    with closing(sqlite3.connect(home / "sessions.db")) as database:
        assert database.execute("SELECT * FROM later").fetchall() == [(1,)]
