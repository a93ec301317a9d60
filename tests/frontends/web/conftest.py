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


@pytest.fixture
def page(browser, app):
    """No test may cause a script error, break the content policy or ask another server."""
    faults = []
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        context.on("weberror", lambda failure: faults.append(failure.error))
        context.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        context.on("request", lambda r: r.url.startswith(app.url) or faults.append(r.url))
        page = context.new_page()
        page.goto(app.link)
        page.locator("#welcome").wait_for()
        yield page
    assert not faults
