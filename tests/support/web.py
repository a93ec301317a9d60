"""A web of our own on loopback: sites, and a real searx whose only engine is one of them."""

import json
import mimetypes
import os
import re
import socket
import sqlite3
import subprocess
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import lxml.html
import yaml

_SEARX_FILES = "/usr/share/python3-searx"
_START_SECONDS = 60


@dataclass
class Reply:
    body: bytes | str = ""
    kind: str = "text/html; charset=utf-8"
    status: int = 200
    headers: dict = field(default_factory=dict)


def redirect(to):
    return Reply(status=302, headers={"Location": to})


def article(title, *paragraphs):
    body = "".join(f"<p>{text}</p>" for text in paragraphs)
    return f"<title>{title}</title><nav>Home, Shop</nav><main><h1>{title}</h1>{body}</main>"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site, address = self.server, urlsplit(self.path)
        self.body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.query = address.query
        asked = address.query or self.body.decode(errors="replace")
        self.form = {name: values[0] for name, values in parse_qs(asked).items()}
        site.requests.append(self)
        reply = site.reply(address.path, self)
        if reply is None:
            return
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        self.send_response(reply.status)
        for name, value in {"Content-Type": reply.kind, **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass


class Site(ThreadingHTTPServer):
    """A page is HTML, a `Reply`, or a function of the request. Other paths come from `folder`."""

    def __init__(self, pages=None, folder=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.pages, self.folder, self.requests = dict(pages or {}), folder, []
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that has had enough hangs up."""

    def reply(self, path, request):
        if path in self.pages:
            page = self.pages[path]
            page = page(request) if callable(page) else page
            return Reply(page) if isinstance(page, str) else page
        if self.folder and (file := self.folder / path.lstrip("/")).is_file():
            return Reply(file.read_bytes(), mimetypes.guess_type(file)[0] or "text/plain")
        return Reply("Not found", status=404)

    @property
    def paths(self):
        return [request.path for request in self.requests]


class Engine:
    """A search page that ranks by SQLite's BM25, and shares no code with Stilts's own ranking."""

    def __init__(self, pages=None):
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.execute(
            "CREATE VIRTUAL TABLE pages USING fts5(url UNINDEXED, title, text, tokenize=porter)"
        )
        for url, page in (pages or {}).items():
            self.add(url, page)

    def add(self, url, page):
        tree = lxml.html.fromstring(page)
        title = tree.findtext(".//title") or ""
        words = " ".join(tree.itertext()).split()
        # In windows, or a long page would never rank.
        parts = [" ".join(words[n : n + 300]) for n in range(0, len(words), 200)]
        self._db.executemany("INSERT INTO pages VALUES (?, ?, ?)", [(url, title, p) for p in parts])

    def hits(self, query):
        terms = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", query)) or '""'
        rows = self._db.execute(
            "SELECT url, title, snippet(pages, 2, '', '', '', 30) FROM pages"
            " WHERE pages MATCH ? ORDER BY bm25(pages, 0, 3, 1) LIMIT 200",
            (terms,),
        )
        best = {}
        for url, title, text in rows:
            best.setdefault(url, {"url": url, "title": title, "content": text})
        return list(best.values())[:10]

    def __call__(self, request):
        """In the form of SearXNG's own reply, which its JSON engine can read too."""
        return Reply(json.dumps({"results": self.hits(request.form["q"])}), "application/json")


@contextmanager
def searx(engine_url, folder: Path):
    """Debian's searx, with none of its own engines. Gives its address."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    engine = {"name": "local", "shortcut": "l", "engine": "json_engine", "enable_http": True}
    fields = {"url_query": "url", "title_query": "title", "content_query": "content"}
    settings = {
        "general": {"debug": False, "instance_name": "tests"},
        "search": {"safe_search": 0, "autocomplete": "", "default_lang": ""}
        | {"ban_time_on_fail": 0, "max_ban_time_on_fail": 0},
        "server": {"port": port, "bind_address": "127.0.0.1", "secret_key": "tests"}
        | {"base_url": False, "image_proxy": False, "http_protocol_version": "1.0"},
        "ui": {"default_theme": "oscar", "default_locale": ""}
        | {"static_path": f"{_SEARX_FILES}/static", "templates_path": f"{_SEARX_FILES}/templates"},
        "outgoing": {"request_timeout": 20.0},
        "enabled_plugins": ["Tracker URL remover"],
        "engines": [
            engine | fields | {"search_url": engine_url + "?q={query}", "results_query": "results"}
        ],
        "locales": {"en": "English"},
        "doi_resolvers": {"local": engine_url},
        "default_doi_resolver": "local",
    }
    (file := folder / "searx.yml").write_text(yaml.safe_dump(settings))
    variables = {"PATH": os.defpath, "SEARX_SETTINGS_PATH": str(file)}
    with (folder / "searx.log").open("w") as log:
        process = subprocess.Popen(["searx-run"], env=variables, stdout=log, stderr=log)
    try:
        _wait_for(port, process, folder / "searx.log")
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()


def _wait_for(port, process, log):
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if not probe.connect_ex(("127.0.0.1", port)):
                return
        time.sleep(0.05)
    raise RuntimeError(f"searx did not start: {log.read_text()}")
