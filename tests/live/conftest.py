import asyncio

import pytest

from stilts.runtime.embedded import EmbeddedServer
from stilts.runtime.library import Library
from stilts.runtime.settings import RuntimeSettings
from tests.live.servers import llama_serving, ollama_serving
from tests.support.runtime import ignore


@pytest.fixture(scope="session")
def live_model(tmp_path_factory):
    """SmolLM2-135M-Instruct, pulled once. Its `name` is a reference for `--model`."""
    library = Library(tmp_path_factory.mktemp("live"), RuntimeSettings())
    return asyncio.run(library.pull("HuggingFaceTB/SmolLM2-135M-Instruct", "", ignore))


@pytest.fixture
def live_home(home, live_model, monkeypatch):
    """This test's own Stilts home, with `live_model` installed in it."""
    # Threads wait for each other at every step, so on a busy machine one is many times faster.
    monkeypatch.setenv("STILTS_RUNTIME_THREADS", "1")
    folder = home / "models" / live_model.repo / live_model.quant
    folder.mkdir(parents=True)
    (folder / live_model.path.name).hardlink_to(live_model.path)
    yield home
    asyncio.run(EmbeddedServer(home, RuntimeSettings()).stop())


@pytest.fixture(scope="session")
def ollama_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("ollama")


@pytest.fixture(scope="session")
def ollama_url(live_model, ollama_folder):
    with ollama_serving(ollama_folder, live_model.path) as url:
        yield url


@pytest.fixture(scope="session")
def llama_url(live_model, tmp_path_factory):
    with llama_serving(tmp_path_factory.mktemp("llama"), live_model.path) as url:
        yield url
