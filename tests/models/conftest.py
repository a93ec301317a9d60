import pytest

from tests.support.server import MockServer


@pytest.fixture
def mock():
    with MockServer() as server:
        yield server
