import pytest

from tests.models.caching import Bench
from tests.support.server import MockServer


@pytest.fixture
def mock():
    with MockServer() as server:
        yield server


@pytest.fixture
def bench(mock, home):
    return Bench(mock, home)
