"""A real searx, and a stand-in for DuckDuckGo. Neither may report a failure as no results."""

import json
import shutil

import pytest

from stilts.core.errors import ToolError
from tests.support.web import Engine, Reply, Site, article, searx

RESULT = """<div class="result {kind}"><h2><a class="result__a" href="{link}">Green <b>tea</b></a>
</h2><a class="result__snippet">Steep for\n2 minutes.</a></div>"""


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    if not shutil.which("searx-run"):
        pytest.skip("needs Debian's searx")
    with Site() as site, searx(f"{site.url}/engine", tmp_path_factory.mktemp("searx")) as url:
        yield site, url


async def test_searx_finds_a_page_or_says_why_not(real, web):
    site, url = real
    site.pages["/engine"] = Engine({f"{site.url}/tea": article("Tea", "Steep green tea briefly.")})
    search = web(searxng_url=f"{url}/search/").search
    [hit] = (await search("green  tea & <3 !!x", "uk-en")).hits
    assert (hit.title, hit.url) == ("Tea", f"{site.url}/tea")
    assert site.requests[-1].form == {"q": "green tea & 3 x"}
    assert (await search("zebra")).hits == ()
    site.pages["/engine"] = Reply("Slow down", status=429)
    with pytest.raises(ToolError, match=r"search failed.*local: too many requests"):
        await search("green tea")


async def test_the_region_and_the_engines_that_failed_are_passed_on(site, web):
    reply = {"results": [{"url": "https://a.test"}], "unresponsive_engines": [["bing", "CAPTCHA"]]}
    site.pages["/search"] = Reply(json.dumps(reply), "application/json")
    results = await web(searxng_url=site.url, region="CH_fr").search("tea")
    assert site.requests[0].form["language"] == "fr-CH"
    assert results.failures == ("bing: CAPTCHA",)


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        (Reply(status=403), "search.formats"),
        (Reply("<html>Results</html>"), "search.formats"),
        (Reply(status=429), "rate-limiting"),
        (Reply(status=502), "status 502"),
    ],
)
async def test_a_searxng_that_refuses_is_reported(site, web, reply, why):
    site.pages["/search"] = reply
    with pytest.raises(ToolError, match=why):
        await web(searxng_url=site.url).search("tea")


async def test_duckduckgos_hits_come_without_adverts_or_redirects(site, web):
    site.pages["/"] = "".join(
        RESULT.format(kind=kind, link=link)
        for kind, link in (
            ("result--ad", "https://shop.test"),
            ("web-result", "//duck.test/l/?uddg=https%3A%2F%2Fa.test%2Ft%3Fx%3D1&amp;rut=5"),
            ("web-result", "javascript:alert(1)"),
            ("web-result", "https://b.test"),
        )
    )
    hits = (await web(duckduckgo_url=site.url, allow_hosts=[]).search("thé & co", "fr-fr")).hits
    assert [hit.url for hit in hits] == ["https://a.test/t?x=1", "https://b.test"]
    assert (hits[0].title, hits[0].snippet) == ("Green tea", "Steep for 2 minutes.")
    assert site.requests[0].form == {"q": "thé & co", "kl": "fr-fr"}


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        (Reply(status=202), "rate-limiting"),
        (Reply('<form id="challenge-form"></form>'), "rate-limiting"),
        (Reply("<p>A new design</p>"), "not a list of results"),
        (Reply(status=500), "status 500"),
    ],
)
async def test_duckduckgo_has_no_results_only_when_it_says_so(site, web, reply, why):
    site.pages["/"] = '<div class="result result--no-result">No results.</div>'
    assert (await web(duckduckgo_url=site.url).search("tea")).hits == ()
    site.pages["/"] = reply
    with pytest.raises(ToolError, match=why):
        await web(duckduckgo_url=site.url).search("tea")


@pytest.mark.parametrize(
    ("query", "region", "why"),
    [
        (" ", "", "empty"),
        ("x" * 500, "", "too long"),
        ("tea", "France", "us-en"),
        ("tea", "", "failed"),
    ],
)
async def test_a_search_that_cannot_be_made_says_why(web, query, region, why):
    with pytest.raises(ToolError, match=why):
        await web().search(query, region)
