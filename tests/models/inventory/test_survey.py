import hashlib
import json
import os
import sys
from pathlib import Path

import pytest

from stilts.app.config import load_config
from stilts.app.connection import sources_of
from stilts.core.errors import ModelError
from stilts.models.inventory.lookup import look_up
from stilts.models.inventory.servers import as_ollama_url
from stilts.models.inventory.sources import elsewhere
from stilts.models.inventory.survey import listing
from stilts.models.inventory.text import table
from stilts.models.routing.settings import RoutingSettings
from stilts.runtime.gpus import Gpu
from stilts.runtime.machine import GIB
from stilts.runtime.planning import guard
from tests.support.inventory import CLOUD, StockedOllama, far, llama_server, ollama
from tests.support.runtime import hub, library, tiny
from tests.support.server import MockServer, Plain

__all__ = ["far", "hub", "library", "llama_server", "ollama", "tiny"]


def sources(url="", **settings):
    flags = {key.replace("__", "."): value for key, value in settings.items()}
    return sources_of(load_config(Path(os.environ["STILTS_HOME"]), flags).config, url)


async def found(url="", *, offline=False, **settings):
    listed = await listing(sources(url, **settings), "", offline=offline)
    return {entry.name: entry for entry in listed.models}


@pytest.fixture
def mixed(ollama):
    ollama.add("relayed", remote_host="https://ollama.com.example")
    ollama.add("big:cloud", "120B", remote_host=CLOUD)
    ollama.add("own", "1.7B")
    return ollama


@pytest.mark.parametrize(
    ("url", "host"),
    [
        ("http://127.0.0.1:1", ""),
        ("http://[::1]:1", ""),
        ("http://localhost", ""),
        ("http://localhost.example:1", "localhost.example:1"),
        ("https://192.0.2.1:1/v1", "192.0.2.1:1"),
    ],
)
def test_only_loopback_is_this_machine(url, host):
    assert elsewhere(url) == host


async def test_models_are_grouped_by_where_they_run(mixed, tiny, llama_server):
    mixed.loaded.add("own:latest")
    listed = await listing(sources(), "ollama:own")
    assert [(entry.name, entry.location) for entry in listed.models] == [
        (tiny.name, "local"),
        ("ollama:own", "local"),
        ("llama:own.gguf", "local"),
        ("ollama:big:cloud", "cloud"),
        ("ollama:relayed", "remote"),
    ]
    lines = [" ".join(line.split()) for line in table(listed).split("\n")]
    assert lines[2] == "ollama:own 1.7B 1 MB 8,192 tokens tools running in 1 MB, pinned"
    assert lines[4:6] == ["Cloud", "ollama:big:cloud 120.0B 8,192 tokens tools at ollama.com"]
    assert lines[-1].startswith("Unavailable. Ollama relays it")


async def test_offline_keeps_local_models_and_asks_about_no_other(mixed):
    assert list(await found(offline=True)) == ["ollama:own"]
    assert mixed.shown == {"own:latest"}


async def test_an_ollama_elsewhere_is_remote_and_is_not_asked_offline(mixed, far, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", far(mixed))
    assert (await found(offline=True), mixed.requests) == ({}, [])
    entry = (await found())["ollama:own"]
    assert (entry.location, entry.destination) == ("remote", far(mixed).removeprefix("http://"))


async def test_a_model_that_cannot_be_used_says_why(ollama, tiny):
    ollama.add("huge", size=10**15)
    ollama.add("embed", capabilities=["embedding"])
    ollama.add("vague:cloud", window=0, remote_host=CLOUD)
    tiny.path.write_bytes(b"GGUF")
    entries = await found()
    assert "memory" in entries["ollama:huge"].unavailable
    assert "cannot chat" in entries["ollama:embed"].unavailable
    assert "window" in entries["ollama:vague:cloud"].unavailable
    assert "corrupt" in entries[tiny.name].unavailable
    assert not (await found(runtime__memory_guard=False))["ollama:huge"].unavailable


async def test_the_kind_of_a_named_server_is_found_out(llama_server, far, nowhere):
    with StockedOllama() as other, MockServer() as plain:
        other.add("own")
        plain.pages["/v1/models"] = Plain({"data": [{"id": "m"}, {"id": "\x1b[2J"}, 7]})
        assert (await found(other.url))["ollama:own"].url == other.url
        assert list(await found(plain.url)) == ["llama:own.gguf", "openai:m"]
    assert (await found(far(llama_server)))["llama:own.gguf"].location == "remote"
    [problem] = (await listing(sources(nowhere), "")).problems
    assert "Cannot reach" in problem


async def test_another_program_at_the_usual_port_is_ignored_and_gets_no_key(monkeypatch):
    monkeypatch.setenv("STILTS_API_KEY", "secret")
    with MockServer(props={"app": "shop"}) as shop:
        listed = await listing(sources(routing__llama_url=shop.url), "")
    assert (listed.models, listed.problems) == ([], [])
    assert [request.headers.get("Authorization") for request in shop.requests] == [None]


async def test_an_ollama_that_is_not_running_is_read_from_its_folder(tiny, monkeypatch):
    folder, weights = Path(os.environ["OLLAMA_MODELS"]), tiny.path.read_bytes()
    digest = hashlib.sha256(weights).hexdigest()
    layer = {"mediaType": "application/vnd.ollama.image.model", "digest": f"sha256:{digest}"}
    files = {
        f"blobs/sha256-{digest}": weights,
        "manifests/registry.ollama.ai/library/own/latest": json.dumps({"layers": [layer]}).encode(),
        "manifests/hf.co/maker/own/Q4": json.dumps({"layers": [layer]}).encode(),
        "manifests/registry.ollama.ai/library/big/cloud": b'{"layers": null}',
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    assert list(await found()) == [tiny.name]
    installed = {"ollama__program": sys.executable}
    assert list(await found(**installed)) == [tiny.name, "ollama:hf.co/maker/own:Q4", "ollama:own"]
    assert (await look_up("ollama:own:latest", sources(**installed))).size == len(weights)
    monkeypatch.setattr(guard, "free_memory", lambda: 0)
    monkeypatch.setattr(guard, "usable_gpus", lambda program: [])
    monkeypatch.setattr(guard, "installed_gpus", lambda: [Gpu("NVIDIA test", GIB, GIB)])
    assert [bool(e.unavailable) for e in (await found(**installed)).values()] == [
        True,
        False,
        False,
    ]


async def test_a_bare_name_is_looked_for_on_this_machine_only(mixed, far, monkeypatch):
    assert (await look_up("OWN", sources())).name == "ollama:own"
    monkeypatch.setenv("OLLAMA_HOST", far(mixed))
    with pytest.raises(ModelError, match="Unknown model own"):
        await look_up("own", sources())


@pytest.mark.parametrize("pattern", ["ollama:coder:7b", "coder:7b", "Coder", "ollama:cod*"])
async def test_a_model_is_marked_manual_only_however_it_is_spelled(ollama, pattern):
    ollama.add("coder:7b")
    ollama.add("decoder")
    entries = await found(routing__manual_only=[pattern])
    assert [entry.manual_only for entry in entries.values()] == [True, False]


async def test_a_cloud_tag_is_not_local_behind_a_proxy():
    with MockServer() as proxy:
        proxy.pages["/v1/models"] = Plain({"data": [{"id": "big:cloud"}, {"id": "own"}]})
        assert list(await found(proxy.url, offline=True)) == ["openai:own"]


def test_a_key_for_https_is_not_tried_on_ollamas_plain_port(monkeypatch):
    assert as_ollama_url("api.example") == "api.example"
    monkeypatch.setenv("STILTS_API_KEY", "secret")
    assert as_ollama_url("api.example") == "https://api.example"
    assert as_ollama_url("box") == "box"


@pytest.mark.parametrize(
    ("pattern", "name", "is_marked"),
    [
        ("own:latest", "ollama:own", True),
        ("own:latest", "ollama:own:7b", False),
        ("*llama*", "ollama:own", False),
        ("ollama:*", "ollama:own", True),
        ("ollama:*", "llama:own", False),
        ("big-9b", "hf:maker/Big-9B-GGUF:Q4_0", True),
    ],
)
def test_a_pattern_takes_the_names_that_a_user_sees(pattern, name, is_marked):
    assert RoutingSettings(manual_only=[pattern]).is_manual_only(name) == is_marked


async def test_a_count_just_short_of_a_billion_is_rounded_up(ollama):
    ollama.add("own", "999.89M")
    assert " 1.0B " in table(await listing(sources(), ""))


async def test_a_cloud_model_is_available_by_its_bare_name(mixed):
    entry = await look_up("big:cloud", sources())
    assert (entry.location, entry.unavailable, mixed.shown) == ("cloud", "", {"own:latest"})
