"""A scripted stand-in for llama-server or an OpenAI-compatible server.

    with MockServer() as server:
        server.queue(call("read_file", path="a.py"), "It prints hello.")
        run_against(server.url)
        assert server.chats[1]["messages"][-1]["role"] == "tool"

It runs in threads, so it serves sync tests, async tests and subprocesses alike.
"""

import json
import select
import socketserver
import threading
from collections import deque
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler

from stilts.core.model import Endpoint

USAGE = {"prompt_tokens": 20, "completion_tokens": 5}
DONE = b"data: [DONE]\n\n"


@dataclass
class Stream:
    """Events (dicts, or raw bytes), then "close", "drop" (as a crash would) or "hang"."""

    events: list
    then: str = "close"


@dataclass
class Plain:
    """A whole response: JSON, or raw bytes."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Received:
    method: str
    path: str
    query: str
    headers: dict
    body: dict | None = field(repr=False)


def delta(**fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": None}]}


def ending(finish="stop", **fields):
    last = {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}
    return [last, {"choices": [], "usage": USAGE, **fields}, DONE]


def pieces(text, size):
    return [text[start : start + size] for start in range(0, len(text), size)]


def say(text="", *, thinking="", calls=(), finish="stop", size=5):
    """A streamed reply. `calls` are native: pairs of a name and its arguments' JSON text."""
    events = [delta(role="assistant", content=None)]
    events += [delta(reasoning_content=piece) for piece in pieces(thinking, size)]
    events += [delta(content=piece) for piece in pieces(text, size)]
    for index, (name, arguments) in enumerate(calls):
        head = {"index": index, "id": f"call_{index}", "function": {"name": name}}
        rest = [{"index": index, "function": {"arguments": p}} for p in pieces(arguments, size)]
        events += [delta(tool_calls=[part]) for part in (head, *rest)]
    return Stream(events + ending(finish))


def call(name, /, **arguments):
    return say(calls=[(name, json.dumps(arguments))], finish="tool_calls")


def hang(text=""):
    """Send `text`, then nothing until the client goes away."""
    return Stream([delta(content=text)] if text else [], then="hang")


def crash(text=""):
    return Stream([delta(content=text)], then="drop")


def refuse(status, message, **fields):
    return Plain({"error": {"code": status, "message": message, **fields}}, status)


def llama_props(*, window=8192, slots=2, template="", tools=False, **caps):
    return {
        "default_generation_settings": {"n_ctx": window},
        "total_slots": slots,
        "chat_template": template,
        "chat_template_caps": {
            "supports_tools": tools,
            "supports_tool_calls": tools,
            "supports_system_role": True,
            **caps,
        },
    }


class MockServer:
    """Offers only chat completions, unless it is given `props` or `pages` gains a path."""

    def __init__(self, *, props=None, socket="", chat_path="/v1/chat/completions"):
        self.pages = {"/props": Plain(props)} if props else {}
        self.chat_path = chat_path
        self.requests = []
        self.default = refuse(500, "the test queued no reply")
        """What is answered once the queue is empty."""
        self.hanging = threading.Event()
        self.disconnected = threading.Event()
        """Set when a client leaves a reply that was not finished."""
        self.closing = threading.Event()
        self._replies = deque()
        if socket:
            self._server = socketserver.ThreadingUnixStreamServer(socket, _Handler)
            self.url = "http://localhost"
        else:
            self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Handler)
            self.url = f"http://127.0.0.1:{self._server.server_address[1]}"
        self._server.mock = self
        self._server.daemon_threads = True
        self.endpoint = Endpoint(self.url, socket=socket)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def queue(self, *replies):
        """Each is a text, a `Stream`, a `Plain`, or a function from the request's body to one."""
        self._replies.extend(replies)

    @property
    def chats(self):
        """The body of each chat request so far."""
        return [request.body for request in self.requests if request.path == self.chat_path]

    @asynccontextmanager
    async def lease(self):
        yield self.endpoint

    def answer(self, request):
        self.requests.append(request)
        if request.path != self.chat_path:
            page = self.pages.get(request.path, refuse(404, "File Not Found"))
            return page(request) if callable(page) else page
        reply = self._replies.popleft() if self._replies else self.default
        reply = reply(request.body) if callable(reply) else reply
        return say(reply) if isinstance(reply, str) else reply


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = json.loads(data) if data else None
        path, _, query = self.path.partition("?")
        request = Received(self.command, path, query, dict(self.headers), body)
        reply = self.server.mock.answer(request)
        self.close_connection = True
        try:
            self._plain(reply) if isinstance(reply, Plain) else self._stream(reply)
        except OSError:
            self.server.mock.disconnected.set()

    do_GET = do_POST  # noqa: N815

    def log_message(self, *arguments):
        pass

    def _plain(self, reply):
        data = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        usual = {"Content-Type": "application/json", "Content-Length": len(data)}
        self._head(reply.status, usual | reply.headers)
        self.wfile.write(data)

    def _stream(self, reply):
        self._head(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for event in reply.events:
            if not isinstance(event, bytes):
                event = f"data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))
        if reply.then == "hang":
            self._wait_for_disconnect()
        elif reply.then == "close":
            with suppress(OSError):  # A client may rightly leave at [DONE].
                self.wfile.write(b"0\r\n\r\n")

    def _head(self, status, headers):
        self.send_response(status)
        for name, value in {**headers, "Connection": "close"}.items():
            self.send_header(name, value)
        self.end_headers()

    def _wait_for_disconnect(self):
        mock = self.server.mock
        mock.hanging.set()
        while not mock.closing.is_set():
            if select.select([self.connection], [], [], 0.05)[0]:
                mock.disconnected.set()
                return
