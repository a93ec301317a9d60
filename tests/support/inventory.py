"""An Ollama with a stock of models, and sessions that choose among them for real.

ollama.add("small", "1.7B", tools=True)
ollama.says("Hello.")
async with conversation(tmp_path, model="auto") as talk:
    await talk.ask("Hi")
assert ollama.asked == ["small:latest"]
"""

import json
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from stilts.app.wiring import Launch, open_session
from stilts.core.commands import Approval, Consent
from stilts.core.events import ApprovalRequested, ConsentRequested, Notice
from stilts.models.inventory import sources
from tests.support import server
from tests.support.model import Talk
from tests.support.server import MockServer, Plain, llama_props

CLOUD = "https://ollama.com:443"


def _tagged(name):
    return name if ":" in name else f"{name}:latest"


class StockedOllama(MockServer):
    def __init__(self):
        super().__init__(chat_path="/api/chat")
        self.stock, self.loaded = {}, set()
        self.pages |= {
            "/api/version": Plain({"version": "0.24.0"}),
            "/api/tags": lambda _: self._listing(self.stock),
            "/api/ps": lambda _: self._listing(self.loaded),
            "/api/show": self._show,
            "/api/generate": self._unload,
            "/api/delete": lambda request: Plain(self.stock.pop(_tagged(request.body["model"]))),
            "/api/pull": self._pull,
        }

    def add(self, name, parameters="4B", *, tools=True, window=8192, size=10**6, **fields):
        self.stock[_tagged(name)] = {
            "name": _tagged(name),
            "size": size,
            "details": {"parameter_size": parameters, "family": "llama"},
            "capabilities": ["completion", *["tools"] * tools],
            "model_info": {"general.architecture": "llama", "llama.context_length": window},
            **fields,
        }

    def says(self, *replies):
        """Each is a text, or a tool's name and its arguments."""
        for reply in replies:
            if isinstance(reply, str):
                message = {"content": reply}
            else:
                message = {"tool_calls": [{"function": {"name": reply[0], "arguments": reply[1]}}]}
            counts = {"prompt_eval_count": 600, "eval_count": 5}
            self.queue(Plain({"message": message, "done": True, **counts}))

    @property
    def asked(self):
        """The model of each chat request so far."""
        return [chat["model"].removesuffix(":latest") for chat in self.chats]

    @property
    def paths(self):
        return [request.path for request in self.requests]

    @property
    def shown(self):
        return {r.body["model"] for r in self.requests if r.path == "/api/show"}

    def _listing(self, names):
        return Plain({"models": [self.stock[name] for name in names]})

    def _show(self, request):
        model = self.stock.get(_tagged(request.body["model"]))
        return Plain(model) if model else Plain({"error": "model not found"}, 404)

    def _unload(self, request):
        self.loaded.remove(_tagged(request.body["model"]))
        return Plain({"done": True})

    def _pull(self, request):
        self.add(request.body["model"])
        return Plain(json.dumps({"status": "success"}).encode())


@pytest.fixture
def ollama(monkeypatch):
    """The usual Ollama server."""
    monkeypatch.setattr(server._Handler, "do_DELETE", server._Handler.do_POST, raising=False)
    with StockedOllama() as mock:
        monkeypatch.setenv("OLLAMA_HOST", mock.url)
        yield mock


@pytest.fixture
def llama_server(monkeypatch):
    """A llama-server with a 4B model, at the usual address."""
    with MockServer(props=llama_props(tools=True)) as mock:
        model = {"id": "/models/own.gguf", "meta": {"n_params": 4 * 10**9, "size": 3 * 10**9}}
        mock.pages["/v1/models"] = Plain({"data": [model]})
        monkeypatch.setenv("STILTS_ROUTING_LLAMA_URL", mock.url)
        yield mock


@pytest.fixture
def far(monkeypatch):
    """Gives a mock's URL under a name that counts, in this process, as another machine."""
    monkeypatch.setattr(sources, "is_this_machine", lambda host: host == "127.0.0.1")
    return lambda mock: mock.url.replace("127.0.0.1", "localhost")


@asynccontextmanager
async def conversation(root, *, consent=None, launch=None, **settings):
    """Every approval is given. `consent` answers for cloud models; None is a headless run."""
    flags = {"guidance": "free"} | {k.replace("__", "."): v for k, v in settings.items()}
    launch = replace(launch or Launch(), directory=root, asks_consent=consent is not None)
    events = []

    def watch(event):
        events.append(event)
        if isinstance(event, ApprovalRequested):
            session.send(Approval(approval_id=event.approval_id, allow=True))
        elif isinstance(event, ConsentRequested) and isinstance(consent, bool):
            session.send(Consent(consent_id=event.consent_id, allow=consent))

    async with open_session(launch, watch, **flags) as session:
        yield Talk(session, events)


def notices(talk):
    return "\n".join(notice.content for notice in talk.seen(Notice))
