import socket
from contextlib import ExitStack

import pytest

from tests.support.files import lay_out
from tests.support.ninep import Files, serving

collect_ignore_glob = [] if hasattr(socket, "AF_UNIX") else ["test_*"]


@pytest.fixture
def address(tmp_path_factory):
    return tmp_path_factory.mktemp("9p") / "s"


@pytest.fixture
def connect(tmp_path, address, model_server):
    lay_out(tmp_path, {"app.py": "timeout = 5\n"})
    with serving(tmp_path, address), ExitStack() as stack:
        yield lambda **options: stack.enter_context(Files.at(address, **options))


@pytest.fixture
def files(connect):
    return connect()
