import pytest

from tests.frontends.web.serving import running
from tests.support.server import MockServer, Plain


@pytest.fixture
def model():
    with MockServer() as server:
        server.pages["/v1/models"] = Plain({"data": [{"id": "m"}]})
        yield server


@pytest.fixture
def app(model, tmp_path):
    (root := tmp_path / "project").mkdir()
    (root / "a.txt").write_text("one\n")
    with running(root, model="openai:m", url=model.url, guidance="free", approve="ask") as app:
        yield app
