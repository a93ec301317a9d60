"""Fixtures for tests that pull and serve a tiny model. Import those that a module needs."""

import asyncio
from contextlib import asynccontextmanager

import httpx
import pytest

from stilts.runtime.embedded import EmbeddedServer
from stilts.runtime.library import Library
from tests.support.checkpoint import checkpoint
from tests.support.hub import Hub


def ignore(event):
    pass


@pytest.fixture
def hub(monkeypatch):
    """Offers the checkpoint `test/tiny`, and is the hub of any settings made meanwhile."""
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    monkeypatch.setenv("HF_TOKEN", "test-token")
    with Hub() as hub:
        hub.repos["test/tiny"] = checkpoint()
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        yield hub


@pytest.fixture
def library(home, hub):
    return Library(home, hub.settings)


@pytest.fixture
def tiny(library):
    return asyncio.run(library.pull("test/tiny", "", ignore))


@pytest.fixture
def server(home, hub):
    server = EmbeddedServer(home, hub.settings)
    yield server
    asyncio.run(server.stop())


@asynccontextmanager
async def client_of(lease):
    async with (
        lease() as endpoint,
        httpx.AsyncClient(
            base_url=endpoint.url,
            headers={"Authorization": f"Bearer {endpoint.api_key}"},
            transport=httpx.AsyncHTTPTransport(uds=endpoint.socket or None, verify=False),
            timeout=None,
        ) as client,
    ):
        yield client


async def eventually(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)
    return True
