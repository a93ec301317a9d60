import asyncio
import os
import signal
import socket
import sys
from urllib.parse import urlsplit

import pytest

from stilts.core.errors import ModelError
from stilts.runtime.ollama import server
from stilts.runtime.ollama.process import find_program
from stilts.runtime.ollama.server import OllamaServer
from stilts.runtime.ollama.settings import OllamaSettings
from tests.support.programs import script
from tests.support.server import MockServer, Plain

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a script")

STAND_IN = """
import os, socket
host, port = os.environ["OLLAMA_HOST"].removeprefix("http://").split(":")
listener = socket.create_server((host, int(port)))
while True:
    with listener.accept()[0] as client:
        if client.recv(4096):
            client.sendall(b'HTTP/1.1 200 OK\\r\\nContent-Length: 15\\r\\n\\r\\n{"version":"1"}')
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def port_of(mock):
    return urlsplit(mock.url).port


class Launches:
    """Each call of `url` is a new launch of Stilts."""

    def __init__(self, home, program):
        self.home, self.program, self.notices = home, program, []

    def server(self, url="", *, may_start=True, **fields):
        settings = OllamaSettings(**{"program": str(self.program), "port": free_port()} | fields)
        return OllamaServer(url, self.home, settings, may_start=may_start, emit=self._note)

    async def url(self, url="", **options):
        async with self.server(url, **options).lease() as endpoint:
            return endpoint.url

    def _note(self, event):
        self.notices.append(event.content)


@pytest.fixture
def launches(home, tmp_path, monkeypatch):
    monkeypatch.delenv("OLLAMA_HOST", raising=False)
    monkeypatch.setattr(server, "SHARED_PORT", free_port())
    program = tmp_path / "ollama"
    program.write_text(f"#!{sys.executable}{STAND_IN}")
    program.chmod(0o755)
    launches = Launches(home, program)
    yield launches
    asyncio.run(server.stop_started(launches.home))


@pytest.fixture
def shared(launches, monkeypatch):
    with MockServer() as mock:
        mock.pages["/api/version"] = Plain({"version": "1"})
        monkeypatch.setattr(server, "SHARED_PORT", port_of(mock))
        yield mock


async def test_launches_that_race_start_one_server(launches):
    urls = await asyncio.gather(launches.url(), launches.url(), launches.url())
    assert set(urls) == {f"http://127.0.0.1:{server.SHARED_PORT}"}
    assert launches.notices == [f"Starting Ollama at {urls[0]}."]


async def test_a_server_that_has_gone_is_started_again(launches):
    session = launches.server()
    for _ in range(2):
        async with session.lease():
            assert await server.stop_started(launches.home)
    assert len(launches.notices) == 2


async def test_neither_a_listing_nor_a_named_server_starts_one(launches):
    await launches.url(may_start=False, dedicated=True)
    await launches.url(f"127.0.0.1:{free_port()}")
    assert not (launches.home / "ollama").exists()


async def test_the_dedicated_server_is_reused_and_serves_listings(launches, shared):
    dedicated = {"dedicated": True, "port": free_port()}
    assert await launches.url(may_start=False, **dedicated) == shared.url
    url = await launches.url(**dedicated)
    assert url == f"http://127.0.0.1:{dedicated['port']}"
    assert (
        await launches.url(**dedicated) == await launches.url(may_start=False, **dedicated) == url
    )
    assert len(launches.notices) == 1


async def test_a_port_that_a_stranger_holds_falls_back_to_the_shared_server(launches, shared):
    with MockServer() as stranger:
        assert await launches.url(dedicated=True, port=port_of(stranger)) == shared.url
    assert "is not Ollama" in launches.notices[-1]


async def test_a_server_that_fails_to_start_says_why(launches, shared):
    launches.program.write_text(f"#!{sys.executable}\nraise SystemExit('Error: no \\x1b home')")
    assert await launches.url(dedicated=True) == shared.url
    assert "no  home. The log is" in launches.notices[-1]


async def test_ollama_host_wins_over_the_dedicated_server(launches, monkeypatch):
    port = free_port()
    monkeypatch.setenv("OLLAMA_HOST", f"0.0.0.0:{port}")
    assert await launches.url(dedicated=True) == f"http://127.0.0.1:{port}"


async def test_a_server_that_stilts_did_not_start_is_never_stopped(launches, shared):
    (launches.home / "ollama").mkdir()
    (launches.home / "ollama" / f"{port_of(shared)}.pid").write_text(str(os.getpid()))
    assert await launches.url() == shared.url
    assert not await server.stop_started(launches.home)


async def test_a_missing_program_gives_the_url_that_was_tried(launches):
    with pytest.raises(ModelError, match=f"http://127.0.0.1:{server.SHARED_PORT}, .* Install it"):
        await launches.url(program="no-such-ollama")


def test_a_program_in_the_working_folder_is_not_found(launches, monkeypatch):
    program = launches.program.rename(launches.program.with_name("stand-in"))
    monkeypatch.chdir(program.parent)
    monkeypatch.setenv("PATH", f".{os.pathsep}")
    assert find_program(program.name) is None
    monkeypatch.setenv("PATH", str(program.parent))
    assert find_program(program.name) == str(program)


async def test_a_key_goes_only_to_the_server_that_it_is_for(launches, monkeypatch):
    async def key_for(url):  # A lease that may not start a server dials nothing.
        async with launches.server(url, may_start=False).lease() as endpoint:
            return endpoint.api_key

    monkeypatch.setenv("OLLAMA_API_KEY", "cloud")
    assert await key_for("ollama.com") == "cloud"
    assert await key_for("http://ollama.com") == await key_for("https://box.example") == ""
    monkeypatch.setenv("STILTS_API_KEY", "ours\n")
    assert (await key_for("https://box.example"), await key_for("")) == ("ours", "")


async def test_a_wrapper_that_drops_the_environment_still_starts(launches, tmp_path):
    bare = f'exec env -i OLLAMA_HOST="$OLLAMA_HOST" "{launches.program}"'
    try:
        assert await launches.url(program=str(script(tmp_path / "wrapper", bare)))
    finally:
        pid = launches.home / "ollama" / f"{server.SHARED_PORT}.pid"
        os.kill(int(pid.read_text()), signal.SIGKILL)
