import shutil

import pytest

from tests.support.server import MockServer, llama_props


@pytest.fixture
def model_server(monkeypatch):
    """A scripted server, which every session of this process and of its children uses."""
    with MockServer(props=llama_props(tools=True)) as server:
        monkeypatch.setenv("STILTS_MODEL", "llama:mock")
        monkeypatch.setenv("STILTS_URL", server.url)
        monkeypatch.setenv("STILTS_GUIDANCE", "free")
        yield server


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)
