"""Asking SearXNG or DuckDuckGo. An empty list of hits always means that the engine found none."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qs, urlencode, urlsplit

from pydantic import BaseModel, ValidationError

from stilts.core.errors import ToolError
from stilts.knowledge.web.client import Client, Response
from stilts.knowledge.web.found import Hit, Results
from stilts.knowledge.web.markup import parse_html, spaced
from stilts.knowledge.web.settings import WebSettings

_QUERY_CHARS = 400
_TITLE_CHARS = 150
_SNIPPET_CHARS = 300
_COUNTRIES = {"uk": "GB"}
_NO_REGION = ("", "wt-wt")


class _SearxHit(BaseModel):
    url: str | None = None
    title: str | None = None
    content: str | None = None


class _SearxReply(BaseModel):
    results: list[_SearxHit]
    unresponsive_engines: list[list[Any]] = []


async def search(client: Client, settings: WebSettings, query: str, region: str) -> Results:
    if not (query := spaced(query)):
        raise ToolError("The query is empty. Say what to search for.")
    if len(query) > _QUERY_CHARS:
        raise ToolError(f"The query is too long. Use at most {_QUERY_CHARS} characters.")
    address = settings.searxng_url or settings.duckduckgo_url
    # The user chose the engine, so it may be on this machine. The pages that it names may not.
    client = replace(client, guard=replace(client.guard, listed=[address]))
    ask = _searxng if settings.searxng_url else _duckduckgo
    try:
        return await ask(client, address, query, _region(region or settings.region))
    except ToolError as error:
        raise ToolError(f"The search failed. {error}") from None


def _region(text: str) -> str:
    region = text.strip().lower().replace("_", "-")
    if region in _NO_REGION:
        return ""
    if [len(part) for part in region.split("-") if part.isalpha()] != [2, 2]:
        raise ToolError(f"Write the region as country-language, like us-en, not {text[:20]!r}.")
    return region


async def _searxng(client: Client, address: str, query: str, region: str) -> Results:
    # To SearXNG, a word that starts with one of these picks an engine, a language or a timeout.
    words = " ".join(word.lstrip("!?:<") or word for word in query.split())
    country, _, language = region.partition("-")
    locale = {"language": f"{language}-{_COUNTRIES.get(country, country.upper())}"}
    asked = urlencode({"q": words, "format": "json"} | (locale if region else {}), errors="replace")
    response = await client.request(f"{address.rstrip('/').removesuffix('/search')}/search?{asked}")
    no_json = f"{address} gave no JSON. Add json to search.formats in SearXNG's settings.yml."
    if response.status == 403:
        raise ToolError(no_json)
    _check_status(response, "SearXNG")
    try:
        reply = _SearxReply.model_validate_json(response.body)
    except ValidationError:
        raise ToolError(no_json) from None
    hits = _hits((hit.url or "", hit.title or "", hit.content or "") for hit in reply.results)
    failures = tuple(spaced(": ".join(map(str, each[:2]))) for each in reply.unresponsive_engines)
    if failures and not hits:
        raise ToolError(f"SearXNG's engines did not answer ({'; '.join(failures)}).")
    return Results(query=query, hits=hits, failures=failures)


async def _duckduckgo(client: Client, address: str, query: str, region: str) -> Results:
    """The ddgs package reports a refusal as "No results found", so the page is read here."""
    response = await client.request(address, form={"q": query, "kl": region or "wt-wt"})
    page = parse_html(response.body, response.headers.get("content-type", ""))
    if response.status in (202, 403, 429) or page.xpath("//form[@id='challenge-form']"):
        raise ToolError(
            "DuckDuckGo is rate-limiting this machine. Wait a while, or set web.searxng_url."
        )
    _check_status(response, "DuckDuckGo")
    hits = _hits(
        (
            _target(link.get("href", "")),
            link.text_content(),
            " ".join(text.text_content() for text in result.find_class("result__snippet")),
        )
        for result in page.find_class("result")
        if "result--ad" not in result.classes
        for link in result.find_class("result__a")[:1]
    )
    if not hits and not (page.find_class("no-results") or page.find_class("result--no-result")):
        raise ToolError("DuckDuckGo sent a page that is not a list of results.")
    return Results(query=query, hits=hits)


def _target(link: str) -> str:
    """Some links go through DuckDuckGo's own redirect."""
    try:
        return parse_qs(urlsplit(link).query).get("uddg", [link])[0]
    except ValueError:
        return ""


def _check_status(response: Response, engine: str) -> None:
    if response.status == 429:
        raise ToolError(f"{engine} is rate-limiting this machine. Wait a while.")
    if response.status != 200:
        raise ToolError(f"{engine} answered with status {response.status}.")


def _hits(found: Iterable[tuple[str, str, str]]) -> tuple[Hit, ...]:
    hits: dict[str, Hit] = {}
    for url, title, snippet in found:
        if url.startswith(("http://", "https://")) and url.isprintable():
            title, snippet = spaced(title)[:_TITLE_CHARS], spaced(snippet)[:_SNIPPET_CHARS]
            hits.setdefault(url, Hit(title=title, url=url, snippet=snippet))
    return tuple(hits.values())
