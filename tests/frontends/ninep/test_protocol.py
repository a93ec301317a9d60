"""The server's 9P, as python-9p meets it."""

import socket
import stat
from random import Random

import py9p
import pytest
from py9p import RemoteError, read_message, write_message

from stilts.core.errors import UsageError
from stilts.frontends.ninep import connection, server
from tests.support.ninep import BOTH, READ, WRITE
from tests.support.server import hang


def test_the_socket_is_its_owners_alone_and_is_not_taken_from_a_live_server(files, address):
    assert stat.S_IMODE(address.stat().st_mode) == 0o600
    with pytest.raises(UsageError, match="another server"):
        server._bound(address)
    assert files.ls("") == ["session"]


def test_a_dead_servers_socket_is_taken_over_and_a_file_is_left_alone(address):
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(address))
    server._bound(address).close()
    (notes := address.with_name("notes")).write_text("mine")
    for wrong in (notes, address.with_name("x" * 200)):
        with pytest.raises(UsageError, match="Name another"):
            server._bound(wrong)
    assert notes.read_text() == "mine"


@pytest.mark.parametrize(
    ("offered", "answered"),
    [("9P2000", "9P2000"), ("9P2000.L", "9P2000"), ("9P2000.u", "9P2000"), ("9P1999", "unknown")],
)
def test_a_version_is_agreed_and_ends_all_that_was_open(files, offered, answered):
    reply = files.rpc(py9p.Tversion(msize=2**31, version=offered))
    assert (reply.version, reply.msize) == (answered, 65_560)
    with pytest.raises(RemoteError, match=r"fid unknown|Tversion"):
        files.stat(0)


def test_walks(files):
    assert len(files.walk(0, 9000, "session/idx/deeper")) == 2
    assert len(files.walk(0, 9000, "session/missing")) == 1
    with pytest.raises(RemoteError, match="fid unknown"):
        files.stat(9000)
    with pytest.raises(RemoteError, match="does not exist"):
        files.walk(0, 9000, "missing")
    assert files.walk(0, 9000, ["..", "session", ".."])[-1] == files.stat(0).qid
    files.walk(9000, 9000, "session")
    assert (files.stat(9000).name, files.stat(9000).qid.type) == ("session", 0x80)
    with pytest.raises(RemoteError, match="in use"):
        files.walk(0, 9000, "session")


def test_a_small_msize_is_honoured_by_reads_listings_writes_and_errors(connect, model_server):
    roomy, small = connect(), connect(msize=256)
    agent = roomy.agent()
    assert small.ls(agent) == roomy.ls(agent, 90) == roomy.ls(agent)
    assert small.get(f"{agent}/tools") == roomy.get(f"{agent}/tools")
    assert small.read(small.fid(f"{agent}/state", READ), 10**6, 2) == b"le\n"
    assert small.read(small.fid(f"{agent}/state", READ), 10, 2**60) == b""
    model_server.queue("Fine.")
    assert small.ask(agent, text := "é€" * 300) == "Fine.\n"
    assert model_server.chats[0]["messages"][-1]["content"] == text
    small.put(f"{agent}/../../env", env := "".join(f"VARIABLE_{n}=é€\n" for n in range(60)))
    assert roomy.get(f"{agent}/../../env") == env
    with pytest.raises(RemoteError, match="no tool"):
        small.put(f"{agent}/tools", "nothing")
    with pytest.raises(RemoteError, match="bad offset"):
        small.read(small.fid(agent, READ), 200, 3)


def test_a_file_allows_only_what_it_is_for(files):
    agent = files.agent()
    refused = [
        lambda: files.fid(f"{agent}/state", WRITE),
        lambda: files.fid(f"{agent}/prompt", READ),
        lambda: files.fid(agent, BOTH),
        lambda: files.write(files.fid(f"{agent}/ctl", READ), b"stop"),
        lambda: files.read(files.fid(f"{agent}/state")),
        lambda: files.create(files.fid("session"), "mine", 0o600),
        lambda: files.remove(files.fid(agent)),
        lambda: files.wstat(files.fid(agent), py9p.Dir(name="other", mode=2**32 - 1)),
        lambda: files.rpc(py9p.Tauth(afid=1, uname="user")),
    ]
    for attempt in refused:
        with pytest.raises(RemoteError):
            attempt()
    files.wstat(files.fid(f"{agent}/ctl"), py9p.Dir(mode=2**32 - 1, length=0))  # As `>` does.


def test_blocked_reads_hold_up_nothing_and_a_flushed_one_is_never_answered(connect, model_server):
    files, other = connect(), connect()
    agent = files.agent()
    fids = {tag: files.fid(f"{agent}/statewait", READ) for tag in range(1000, 1100)}
    for tag, fid in fids.items():
        write_message(files.transport, py9p.Tread(fid=fid, count=100, tag=tag))
    assert files.get(f"{agent}/state") == "idle\n"
    files.rpc(py9p.Tflush(oldtag=1000), py9p.Rflush)
    files.rpc(py9p.Tflush(oldtag=4242), py9p.Rflush)
    model_server.queue("Done.")
    other.ask(agent, "Go.")
    replies = [read_message(files.transport) for _ in range(99)]
    assert {(r.tag, r.data) for r in replies} == {(tag, b"thinking\n") for tag in range(1001, 1100)}
    assert [files.read(fids[1000]) for _ in range(2)] == [b"thinking\n", b"idle\n"]


def test_a_flushed_order_ends_and_frees_those_who_wait_for_it(connect, model_server):
    files, other = connect(), connect()
    agent = files.agent()
    model_server.queue("Done.", hang())
    files.ask(agent, "Go.")
    order = py9p.Twrite(fid=files.fid(f"{agent}/ctl", WRITE), data=b"rebase", tag=1000)
    write_message(files.transport, order)
    assert model_server.hanging.wait(30)
    change = other.fid(f"{agent}/statewait", READ)
    files.rpc(py9p.Tflush(oldtag=1000), py9p.Rflush)
    assert other.read(change) == b"idle\n"


@pytest.mark.parametrize(
    "sent",
    [
        b"\xff\xff\xff\xff",
        b"\x01\x20\0\0\x76",
        b"\x03\0\0\0",
        b"\x09\0\0\0\x74\1\0\0\0",
        b"GET / HTTP",
    ],
)
def test_a_malformed_message_costs_its_own_connection_only(connect, model_server, sent):
    files, other = connect(), connect()
    agent = files.agent()
    files.write(files.fid(f"{agent}/prompt", WRITE), b"Half of a prom")
    files.transport.sendall(sent)
    with pytest.raises((EOFError, ConnectionError)):
        read_message(files.transport)
    assert (other.get(f"{agent}/result"), model_server.chats) == ("", [])


def test_a_request_of_another_dialect_is_refused(files):
    files.transport.sendall(b"\x0b\0\0\0\x08\x07\0\0\0\0\0")  # 9P2000.L's Tstatfs.
    assert read_message(files.transport) == py9p.Rerror("That is not a request of 9P2000.", 7)


def test_fids_and_waiting_requests_are_bounded(files, monkeypatch):
    monkeypatch.setattr(connection, "MOST_FIDS", 4)
    monkeypatch.setattr(connection, "MOST_PENDING", 2)
    fid = files.fid(f"{files.agent()}/statewait", READ)
    with pytest.raises(RemoteError, match="Clunk some"):
        [files.fid("session") for _ in range(3)]
    for tag in (100, 101, 102):
        write_message(files.transport, py9p.Tread(fid=fid, count=100, tag=tag))
    assert read_message(files.transport).tag == 102


@pytest.mark.parametrize("seed", range(3))
def test_any_sequence_of_requests_gets_replies_and_no_fault(files, seed):
    random, agent = Random(seed), files.agent()
    waits = {"statewait", "feed", "prompt"}
    paths = [f"{agent}/{name}" for name in files.ls(agent) if name not in waits]
    paths += [f"{agent}/../{name}" for name in ("new", "../env", "../plan", "../bypass")]
    texts = [
        b"",
        b"\xff",
        b"a=b",
        b"name=x",
        b"=",
        b"allow",
        b"deny 1",
        b"'",
        b"\0=\0",
        b"rename .",
    ]
    for _ in range(400):
        fid, path, data = random.randint(10**6, 10**6 + 3), *map(random.choice, (paths, texts))
        offset, count = random.choice([0, 0, 3, 2**40]), random.choice([0, 1, 500])
        for request in (
            py9p.Twalk(fid=0, newfid=fid, wname=path.split("/")),
            py9p.Topen(fid=fid, mode=random.choice([0, 1, 2, 2, 3, 0x12, 0x40])),
            py9p.Twrite(fid=fid, offset=offset, data=data),
            py9p.Tread(fid=fid, offset=offset, count=count),
            py9p.Tstat(fid=fid),
            py9p.Tclunk(fid=fid),
        ):
            try:
                random.random() < 0.8 and files.rpc(request)
            except RemoteError as error:
                assert "Stilts itself" not in str(error), (path, request)
