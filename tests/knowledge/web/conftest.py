import pytest

from stilts.knowledge.web.settings import WebSettings
from stilts.knowledge.web.web import Web
from tests.support.web import Site


@pytest.fixture
def site():
    with Site() as site:
        yield site


@pytest.fixture
def other():
    with Site() as site:
        yield site


@pytest.fixture
def web(site, home, nowhere):
    """Makes a `Web` for which `site` is listed, and `other` is not."""

    def web(**settings):
        usual = {"allow_hosts": [site.host], "duckduckgo_url": nowhere}
        return Web(WebSettings(**usual | settings), home / "web")

    return web
