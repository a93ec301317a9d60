"""A Hugging Face hub on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from stilts.runtime.settings import RuntimeSettings


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.settings = RuntimeSettings(hub_url=self.url, threads=1, idle_seconds=60)
        self.repos = {}
        self.revision = "a" * 40
        self.requests = []
        self.honours_ranges = True
        self.damages = False
        self.store = None
        """Another `Hub`, to which requests for files are redirected."""
        self.cuts = []
        """For each coming download, the number of bytes after which the connection drops."""
        self.stalls = False
        """At a cut, it waits for the client to go instead."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""

    def downloads(self):
        """The name and Range header of each file that was fetched."""
        return [
            (path.rpartition("/")[2], headers["Range"])
            for method, path, headers in self.requests
            if method == "GET" and "/resolve/" in path
        ]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, unquote(self.path)
        hub.requests.append((self.command, path, self.headers))
        repo, _, name = path.removeprefix("/api/models")[1:].partition(f"/resolve/{hub.revision}/")
        if repo not in hub.repos:
            self._send(403)
        elif name:
            self._send_file(hub, hub.repos[repo][name])
        else:
            siblings = [{"rfilename": name} for name in hub.repos[repo]]
            self._send(200, json.dumps({"sha": hub.revision, "siblings": siblings}).encode())

    def do_HEAD(self):
        self.do_GET()

    def _send_file(self, hub, data):
        etag = f'"{hashlib.sha256(data).hexdigest()}"'
        if hub.store:
            self._send(302, headers={"Location": hub.store.url + self.path, "X-Linked-Etag": etag})
            return
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if hub.honours_ranges else 0
        body = data[start:][::-1] if hub.damages else data[start:]
        cut = hub.cuts.pop(0) if hub.cuts and self.command == "GET" else None
        self._send(206 if start else 200, body, {"ETag": etag}, cut)

    def _send(self, status, body=b"", headers=None, cut=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:cut])
            if cut is not None and self.server.stalls:
                self.rfile.read()

    def log_message(self, *_):
        pass
