"""What only Ollama does: loading, unloading, and a server that Stilts starts."""

import asyncio

import httpx
import pytest

from stilts.core.errors import ModelError
from stilts.core.messages import Message, ToolCall
from stilts.core.model import Request, Slot
from stilts.models.connection import at
from stilts.models.ollama.client import OllamaClient
from stilts.models.ollama.opening import open_ollama
from stilts.models.ollama.requests import Loading, Requests
from stilts.models.settings import Sampling
from stilts.runtime.ollama import server
from stilts.runtime.ollama.settings import OllamaSettings
from stilts.tools.builtin import TOOLS as BUILT_IN
from tests.live.servers import OLLAMA_MODEL, free_port, ollama_variables, program
from tests.models.asking import HELLO, TOOLS, ask
from tests.support.cli import stilts

pytestmark = pytest.mark.live


LOADING = Loading(context_window=100_000, keep_alive_seconds=60, threads=1)
# Ollama reads a model's capabilities off the fields that its template uses.
ABLE_TEMPLATE = """{{ range .Tools }}{{ json . }}{{ end }}
{{- range .Messages }}<|im_start|>{{ .Role }}
{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}{{ .Content }}
{{- if .ToolCalls }}<tool_call>{{ range .ToolCalls }}{{ json .Function }}{{ end }}{{ end -}}
<|im_end|>
{{ end }}<|im_start|>assistant
"""


@pytest.fixture
def client(ollama_url, home):
    return OllamaClient(ollama_url, home, OllamaSettings())


@pytest.fixture
def derive(ollama_url):
    """Creates the model `derived` for the length of a test."""
    with httpx.Client(base_url=ollama_url, trust_env=False, timeout=60) as http:
        body = {"model": "derived", "from": OLLAMA_MODEL, "stream": False}
        yield lambda **fields: http.post("/api/create", json=body | fields).raise_for_status()
        http.request("DELETE", "/api/delete", json={"model": "derived"})


async def opened(client, name):
    return await open_ollama(client, name, LOADING, Sampling(max_tokens=2), cloud=False)


async def test_a_model_is_listed_and_described(client):
    [listed] = await client.tags()
    assert (listed.name, listed.quant, listed.remote_host) == ("tiny:latest", "Q8_0", "")
    shown = await client.show(OLLAMA_MODEL)
    assert (shown.capabilities, shown.context_window) == ({"completion"}, 8192)
    assert "<|im_end|>" in shown.stops
    with pytest.raises(ModelError, match="has no model absent"):
        await client.show("absent")


async def test_every_tool_past_calls_and_thinking_reach_a_template_that_takes_them(client, derive):
    derive(template=ABLE_TEMPLATE)
    model = await opened(client, "derived")
    assert (model.capabilities.native_calls, model.capabilities.thinking) == (True, True)
    call = ToolCall(name="read_file", arguments={"path": "a.py"})
    history = [*HELLO, Message.assistant(thinking="Hm.", calls=(call,)), Message.result(call, "x")]
    requests = Requests(await client.show("derived"), LOADING, Sampling())
    body = requests.render(Request(history, [tool.spec for tool in BUILT_IN]))
    prompt = (await client.connection.fetch(at("/api/chat"), body))["_debug_info"]
    for text in ("<think>Hm.</think>", '{"path":"a.py"}', *(tool.spec.name for tool in BUILT_IN)):
        assert text in prompt["rendered_template"]
    for think in ("off", "high", "max"):
        assert (await ask(model, history, think=think)).usage.output_tokens
    await client.unload("derived")


async def test_a_relayed_model_is_listed_and_refused(client, derive):
    host = f"http://127.0.0.1:{free_port()}"
    derive(remote_host=host)
    assert {listed.remote_host for listed in await client.tags()} == {"", host}
    with pytest.raises(ModelError, match="relays"):
        await opened(client, "derived")


async def test_a_session_loads_its_model_once_and_can_unload_it(client, ollama_folder):
    def loads():
        return (ollama_folder / "server.log").read_text().count('msg="starting runner"')

    model = await opened(client, OLLAMA_MODEL)
    await ask(model, tools=TOOLS)
    first = loads()
    await ask(model, prefill="Hello", slot=Slot.SIDE)
    await ask(model, choices=["yes", "no"], odds=True, slot=Slot.SIDE)
    await ask(model, [Message.user("A code?")], schema={"type": "string", "pattern": r"^\d+$"})
    assert loads() == first > 0
    assert [running.context_window for running in await client.running()] == [8192]
    await client.unload(OLLAMA_MODEL)
    assert await client.running() == []


async def test_a_dedicated_server_is_started_reused_and_stopped(
    ollama_url, ollama_folder, home, monkeypatch
):
    monkeypatch.delenv("OLLAMA_HOST", raising=False)
    monkeypatch.setattr(server, "SHARED_PORT", free_port())
    for name, value in ollama_variables(ollama_folder).items():
        monkeypatch.setenv(name, value)
    settings = OllamaSettings(dedicated=True, port=free_port(), program=program("ollama"))
    events = []
    try:
        for _ in range(2):
            client = OllamaClient("", home, settings, may_start=True, emit=events.append)
            assert [listed.name for listed in await client.tags()] == ["tiny:latest"]
    finally:
        was_running = await server.stop_started(home)
    assert was_running
    assert [event.content for event in events] == [f"Starting Ollama at {client.url}."]
    assert "Listening on" in (home / "ollama" / f"{settings.port}.log").read_text()


def test_ask_finds_the_server_through_ollama_host(client, ollama_url, tmp_path, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", ollama_url.replace("http://127.0.0.1", "0.0.0.0"))
    monkeypatch.setenv("STILTS_RUNTIME_THREADS", "1")
    monkeypatch.setenv("STILTS_SAMPLING_MAX_TOKENS", "16")
    monkeypatch.setenv("STILTS_SAMPLING_TEMPERATURE", "0")
    asked = ("--guidance", "free", "--no-tools", "What is the capital of France?")
    done = stilts("ask", "--model", f"ollama:{OLLAMA_MODEL}", *asked, cwd=tmp_path)
    assert (done.returncode, "Paris" in done.stdout) == (0, True), done.stderr
    assert len(asyncio.run(client.running())) == 1
