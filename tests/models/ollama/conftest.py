from functools import partial

import pytest

from tests.models.ollama.serving import opened, says
from tests.support.server import MockServer


@pytest.fixture
def mock():
    with MockServer(chat_path="/api/chat") as server:
        server.default = says()
        yield server


@pytest.fixture
def ollama(mock, home):
    """Opens a model on the mock server."""
    return partial(opened, mock, home)
