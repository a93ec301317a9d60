import socket
import sys
from contextlib import nullcontext

import pytest

from stilts.core.errors import ModelError
from stilts.core.model import Endpoint
from stilts.models import connection
from stilts.models.addresses import proxy_for
from stilts.models.openai import OpenAIModel
from stilts.models.settings import Sampling
from tests.models.asking import ask, openai
from tests.support.server import MockServer


@pytest.fixture
def set_proxy(monkeypatch):
    def set_to(address, bypass=""):
        for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
            for spelling in (name, name.upper()):
                monkeypatch.setenv(spelling, bypass if name == "no_proxy" else address)

    return set_to


@pytest.mark.parametrize("scheme", ["http", "socks5h"])
async def test_a_local_server_is_reached_whatever_the_proxy(mock, set_proxy, scheme):
    with MockServer() as proxy:
        set_proxy(proxy.url.replace("http", scheme))
        mock.queue("Direct.")
        assert (await ask(await openai(mock))).message.text == "Direct."
        assert not proxy.requests


@pytest.mark.parametrize(
    "host", ["LOCALHOST", "llm.localhost.", "127.8.0.1", "0.0.0.0", "[::1]", "[::ffff:127.0.0.1]"]
)
def test_no_spelling_of_this_machine_is_proxied(set_proxy, host):
    set_proxy("http://proxy.test:3128")
    assert proxy_for(f"http://{host}:8080/v1") is None


def test_other_hosts_follow_the_proxy_variables(set_proxy):
    set_proxy("me:p%40ss@proxy.test:3128", bypass="near.test")
    proxy = proxy_for("https://far.test/v1")
    assert (proxy.url.host, proxy.auth) == (b"proxy.test", (b"me", b"p@ss"))
    assert proxy_for("https://near.test/v1") is None
    set_proxy("socks5h://proxy.test:1080")
    with pytest.raises(ModelError, match="NO_PROXY"):
        proxy_for("https://far.test/v1")


async def test_a_dead_server_is_named():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        endpoint = Endpoint(f"http://127.0.0.1:{not_listening.getsockname()[1]}")
        with pytest.raises(ModelError, match=f"Cannot reach {endpoint.url}"):
            await OpenAIModel.connect("m", "m", lambda: nullcontext(endpoint), Sampling(), 512)


async def test_the_key_is_sent_as_a_bearer_token(mock):
    mock.endpoint = Endpoint(mock.url, "secret")
    await openai(mock)
    assert mock.requests[0].headers["Authorization"] == "Bearer secret"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse when the queue is full")
async def test_a_server_that_accepts_nothing_is_given_up_on(monkeypatch):
    monkeypatch.setattr(connection, "_CONNECT_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0), backlog=0) as deaf:
        host, port = deaf.getsockname()
        with socket.create_connection((host, port)), pytest.raises(ModelError, match="timed out"):
            endpoint = Endpoint(f"http://{host}:{port}")
            await ask(
                await OpenAIModel.connect(
                    "openai:m", "m", lambda: nullcontext(endpoint), Sampling(), 4096
                )
            )
