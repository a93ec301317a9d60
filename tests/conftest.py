import os
import socket

import pytest
from hypothesis import settings

from stilts.runtime.extras import extras

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("quick")


def pytest_terminal_summary(terminalreporter, exitstatus):
    if exitstatus and (missing := [name for name, found in extras().items() if not found]):
        hint = f"The tests need the extras {', '.join(missing)}: run `uv sync --all-extras`."
        terminalreporter.write_line(hint, yellow=True)


@pytest.fixture(scope="session")
def nowhere():
    """An address that refuses connections. The port is held, so nothing else can listen there."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch, nowhere):
    """An empty Stilts home, with none of the developer's own settings or servers within reach."""
    for name in [name for name in os.environ if name.startswith(("STILTS_", "OLLAMA_"))]:
        monkeypatch.delenv(name)
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("STILTS_HOME", str(folder))
    monkeypatch.setenv("STILTS_ROUTING_LLAMA_URL", nowhere)
    monkeypatch.setenv("STILTS_WEB_DUCKDUCKGO_URL", nowhere)
    monkeypatch.setenv("STILTS_OLLAMA_PROGRAM", str(folder / "no-ollama"))
    monkeypatch.setenv("OLLAMA_HOST", nowhere)
    monkeypatch.setenv("OLLAMA_MODELS", str(folder / "ollama-models"))
    monkeypatch.setenv("STILTS_EXTENSIONS_SKILL_FOLDERS", str(folder / "shared-skills"))
    return folder
