import asyncio
import json

import pytest
from click.testing import CliRunner

from stilts.core.errors import ModelError, UsageError
from stilts.frontends.cli.models import models
from stilts.frontends.cli.runtime import runtime
from stilts.store.sessions import Store
from tests.support.checkpoint import WINDOW
from tests.support.inventory import far, ollama
from tests.support.runtime import hub, ignore, library, server, tiny

__all__ = ["far", "hub", "library", "ollama", "server", "tiny"]


def run(group, *arguments):
    result = CliRunner().invoke(group, arguments, catch_exceptions=False)
    assert result.exit_code == 0
    return result


def serve(server, model):
    async def request():
        async with server.lease(model.name, model.path, 256, ignore)():
            pass

    asyncio.run(request())


def test_pull_list_show_and_rm(hub):
    assert run(models, "list", "--json").stdout == "[]\n"
    pulled = run(models, "pull", "test/tiny")
    assert pulled.stdout == "hf:test/tiny:Q8_0\n"
    assert "Downloading test/tiny" in pulled.stderr
    assert run(models, "list").stdout.startswith("Local\n  hf:test/tiny:Q8_0 ")
    (listed,) = json.loads(run(models, "list", "--json").stdout)
    for name in (listed["name"], listed["path"]):
        assert json.loads(run(models, "show", name, "--json").stdout)["context_window"] == WINDOW
    assert "llama" in run(models, "show", "tiny").stdout
    run(models, "rm", "tiny")
    assert run(models, "list").stdout == ""


def test_rm_never_guesses(library, tiny):
    run(models, "pull", "hf:test/tiny:f16")
    with pytest.raises(UsageError, match="Say which"):
        run(models, "rm", "tiny")
    with pytest.raises(UsageError, match="not a model that Stilts stores"):
        run(models, "rm", str(tiny.path))
    with pytest.raises(ModelError, match="Unknown model"):
        run(models, "rm", "..")
    run(models, "rm", "tiny:F16")
    assert library.list() == [tiny]


def test_rm_stops_the_server_of_that_model_only(server, tiny):
    serve(server, tiny)
    run(models, "pull", "test/tiny:F16")
    run(models, "rm", "tiny:F16")
    assert asyncio.run(server.status())
    run(models, "rm", "tiny")
    assert asyncio.run(server.status()) is None


def test_rm_forgets_the_last_model_only_when_it_removes_it(home, tiny):
    run(models, "pull", "test/tiny:F16")
    with Store(home) as store:
        store.remember("model", tiny.name)
        run(models, "rm", "tiny:F16")
        assert store.remembered("model") == tiny.name
        run(models, "rm", "tiny")
        assert store.remembered("model") == ""


def test_an_ollama_model_is_pulled_pinned_unloaded_and_removed(ollama):
    assert "stilts models pull hf:" in run(models, "list").stderr
    assert run(models, "pull", "ollama:own").stdout == "ollama:own\n"
    assert "completion, tools" in run(models, "show", "own").stdout
    assert run(models, "pin", "own").stdout == "New sessions use ollama:own.\n"
    ollama.loaded.add("own:latest")
    assert "running in 1 MB, pinned" in run(models, "list").stdout
    assert run(models, "unload").stdout == "Unloaded ollama:own.\n"
    assert "nothing" in run(models, "unload", "ollama:own").stdout
    with pytest.raises(UsageError, match="To remove ollama:own"):
        run(models, "rm", "own")
    run(models, "rm", "ollama:own")
    assert ollama.stock == {}
    with pytest.raises(UsageError, match="Name the model"):
        run(models, "probe")
    with pytest.raises(ModelError, match="no model own"):
        run(models, "rm", "ollama:own")


def test_an_unavailable_model_cannot_be_pinned(ollama):
    ollama.add("relayed", remote_host="https://box.example")
    with pytest.raises(ModelError, match="relays it"):
        run(models, "pin", "ollama:relayed")
    assert run(models, "auto").stdout == "New sessions are routed.\n"


def test_rm_leaves_another_machines_models_alone(ollama, far):
    with pytest.raises(UsageError, match="on that machine"):
        run(models, "rm", "ollama:own", "--url", far(ollama))
    assert ollama.requests == []


def test_unload_stops_the_embedded_server(server, tiny):
    serve(server, tiny)
    assert "running" in run(models, "list").stdout
    assert run(models, "unload").stdout == f"Unloaded {tiny.name}.\n"
    assert asyncio.run(server.status()) is None


def test_status_and_stop(server, tiny):
    assert "not running" in run(runtime, "status").stdout
    serve(server, tiny)
    assert tiny.name in run(runtime, "status").stdout
    assert json.loads(run(runtime, "status", "--json").stdout)["context_window"] == 256
    assert "Stopped" in run(runtime, "stop").stdout
    assert json.loads(run(runtime, "status", "--json").stdout) == {"running": False}
    assert "not running" in run(runtime, "stop").stdout


def test_a_pin_names_its_server(ollama, far):
    ollama.add("own")
    assert f"at {far(ollama)}." in run(models, "pin", "ollama:own", "--url", far(ollama)).stdout


def test_rm_gives_a_named_ollama_its_key(ollama, monkeypatch):
    ollama.add("own")
    monkeypatch.setenv("STILTS_API_KEY", "secret")
    run(models, "rm", "ollama:own", "--url", ollama.url)
    last = ollama.requests[-1]
    assert (last.method, last.headers["Authorization"]) == ("DELETE", "Bearer secret")
