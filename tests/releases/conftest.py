from pathlib import Path

import pytest

from tests.releases.keeping import unpack
from tests.releases.record import PROPS
from tests.support.server import MockServer

RELEASES = sorted(home.parent for home in Path(__file__).parent.glob("*/home"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def kept(request):
    return request.param


@pytest.fixture
def server():
    with MockServer(props=PROPS) as server:
        yield server


@pytest.fixture
def base(kept, server, tmp_path, monkeypatch):
    """Holds the release's `home`, which is in use, and its `project`."""
    unpack(kept, tmp_path, server.url)
    monkeypatch.setenv("STILTS_HOME", str(tmp_path / "home"))
    return tmp_path
