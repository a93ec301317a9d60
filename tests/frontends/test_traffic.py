"""Where the real command connects to, with no model needed."""

import re
import subprocess
import sys
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.models.ollama.serving import says, show
from tests.support.cli import error_of, stilts
from tests.support.server import MockServer, Plain, llama_props

# Any other address is reported and refused before it is looked up or dialled.
WATCHED = """
import runpy, sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto"):
        address = arguments[1]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        address = arguments
    else:
        return
    if address[:2] != ("127.0.0.1", port):
        print("DIALLED", address, file=sys.stderr)
        raise PermissionError(address)
    print("ALLOWED", file=sys.stderr)

port = int(sys.argv.pop(1))
sys.addaudithook(watch)
runpy.run_module("stilts", run_name="__main__")
"""


@pytest.fixture(params=["llama", "openai", "ollama"])
def server(request, monkeypatch):
    is_ollama = request.param == "ollama"
    path = "/api/chat" if is_ollama else "/v1/chat/completions"
    with MockServer(props=llama_props(tools=True), chat_path=path) as server:
        server.pages["/api/show"] = Plain(show("tools"))
        server.pages |= dict.fromkeys(("/api/ps", "/api/tags"), Plain({"models": []}))
        server.default = says("Hello.") if is_ollama else "Hello."
        monkeypatch.setenv("STILTS_MODEL", f"{request.param}:mock")
        monkeypatch.setenv("STILTS_URL", server.url)
        monkeypatch.setenv("STILTS_GUIDANCE", "free")
        yield server


def test_only_the_model_is_dialled_even_with_a_socks_proxy_set(
    server, tmp_path, monkeypatch, nowhere
):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        proxy = "" if name == "no_proxy" else nowhere.replace("http", "socks5h")
        for spelling in (name, name.upper()):
            monkeypatch.setenv(spelling, proxy)
    command = [sys.executable, "-c", WATCHED, str(urlsplit(server.url).port), "ask", "Hi."]
    done = subprocess.run(command, cwd=tmp_path, input="", capture_output=True, text=True)
    assert done.stdout == "Hello.\n", done.stderr
    assert "ALLOWED" in done.stderr and "DIALLED" not in done.stderr


def test_an_ollama_host_that_does_not_answer_is_named_as_it_was_tried(
    tmp_path, monkeypatch, nowhere
):
    monkeypatch.setenv("OLLAMA_HOST", f"0.0.0.0:{urlsplit(nowhere).port}")
    assert nowhere in error_of(stilts("ask", "--model", "ollama:m", "Hi.", cwd=tmp_path))


def test_the_web_app_loads_nothing_from_another_site():
    static = Path(str(files("stilts.frontends.web") / "static"))
    assets = [path for path in static.rglob("*") if path.suffix in (".html", ".css", ".js")]
    loads = re.compile(r"""(?:src=|href=|url\(|import\s*\(?|from |fetch\()["'`]?(?:https?:)?//""")
    assert assets and not [path for path in assets if loads.search(path.read_text("utf-8"))]
