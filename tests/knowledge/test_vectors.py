import json
import sys
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from stilts.core.errors import ModelError, UsageError
from stilts.knowledge.index import Index
from stilts.knowledge.settings import IndexSettings
from stilts.workspace.paths import Workspace
from tests.support.files import lay_out

FILES = {"a.py": "def purr(): ...\n", "b.py": "def thermometer(): ...\n"}


class Embeddings(BaseHTTPRequestHandler):
    """Puts whatever has to do with cats on one axis, and lists its answers backwards."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen += [(self.path, request["model"], text) for text in request["input"]]
        data = [
            {"index": n, "embedding": [1, 0] if "purr" in text or "kitten" in text else [0, 1]}
            for n, text in enumerate(request["input"])
        ]
        status, reply = self.server.reply or (200, {"data": data[::-1]})
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Embeddings) as server:
        server.seen, server.reply = [], None
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def open_index(tmp_path, home, server):
    lay_out(tmp_path, FILES)
    url = f"http://127.0.0.1:{server.server_port}/v1"
    return lambda **settings: closing(
        Index(Workspace(tmp_path), home, IndexSettings(embedding_url=url, **settings))
    )


def test_hashed_vectors_forgive_a_misspelling_and_need_no_server(open_index, server):
    with open_index() as index:
        index.refresh()
        assert (index.embed(), index.embed()) == (2, 0)
        assert index.search("termometer") == []
        assert index.search("termometer", vectors=True)[0].path == "b.py"
    assert server.seen == []


def test_an_endpoint_finds_what_shares_no_word(open_index, server):
    with open_index(embedding="endpoint", embedding_model="tiny") as index:
        index.refresh()
        assert [passage.path for passage in index.search("kitten")] == ["a.py"]
    assert {seen[:2] for seen in server.seen} == {("/v1/embeddings", "tiny")}


def test_only_changed_passages_are_embedded_again(tmp_path, open_index, server):
    with open_index(embedding="endpoint") as index:
        index.refresh()
        lay_out(tmp_path, {"a.py": "def bark(): ...\n"})
        index.refresh()
        assert len(server.seen) == 3
        assert index.search("kitten") == []


def test_another_model_replaces_the_vectors(open_index, server):
    for model in ("first", "second", "second"):
        with open_index(embedding="endpoint", embedding_model=model) as index:
            index.refresh()
    assert [model for _, model, _ in server.seen] == ["first", "first", "second", "second"]


@pytest.mark.parametrize(
    "reply",
    [
        (404, {}),
        (200, {"data": []}),
        (200, {"data": [{"index": n, "embedding": []} for n in range(2)]}),
        (200, {"data": [{"index": n, "embedding": [1] * (n + 1)} for n in range(2)]}),
    ],
)
def test_a_bad_reply_names_the_settings(open_index, server, reply):
    server.reply = reply
    with (
        open_index(embedding="endpoint") as index,
        pytest.raises(ModelError, match="embedding_url"),
    ):
        index.refresh()


def test_a_local_model_says_what_to_install(open_index, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastembed", None)
    with open_index(embedding="local") as index, pytest.raises(UsageError, match="embeddings"):
        index.refresh()
