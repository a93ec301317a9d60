"""One session's way to the web. What does the work is imported on first use."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from stilts.knowledge.web.cache import Cache
from stilts.knowledge.web.found import Page, Results
from stilts.knowledge.web.settings import SearchMode, WebSettings
from stilts.runtime.extras import require_extra

if TYPE_CHECKING:
    from stilts.knowledge.web.client import Client
    from stilts.knowledge.web.repos import Clone


@dataclass
class Web:
    """With no arguments, it is off."""

    settings: WebSettings = field(default_factory=lambda: WebSettings(search="off"))
    folder: Path = Path()
    mode: SearchMode = field(init=False)
    """The setting, until `/search` changes it."""

    def __post_init__(self) -> None:
        self.mode = self.settings.search

    @property
    def engine(self) -> str:
        url = self.settings.searxng_url
        return f"the SearXNG at {url}" if url else "DuckDuckGo"

    @property
    def packs(self) -> Path:
        return self.folder / "packs"

    async def search(self, query: str, region: str = "") -> Results:
        require_extra("web", "Searching the web")
        from stilts.knowledge.web.engines import search

        return await search(self._client(), self.settings, query, region)

    async def fetch(self, url: str, *, scripts: bool = False) -> Page:
        require_extra("web", "Reading a page")
        from stilts.knowledge.web.pages import fetch

        client, cache = self._client(), self._cache("pages")
        return await fetch(client, cache, url, self.settings.browser, scripts)

    async def clone(self, url: str, ref: str = "") -> Clone:
        require_extra("web", "Reading a repository")
        from stilts.knowledge.web.repos import clone

        client, cache = self._client(), self._cache("repos")
        return await clone(client, cache, url, ref, self.settings.max_repo_bytes)

    def _client(self) -> Client:
        from stilts.knowledge.web.client import Client
        from stilts.knowledge.web.guard import Guard

        settings = self.settings
        return Client(Guard(settings.allow_hosts), settings.max_bytes, settings.seconds)

    def _cache(self, kind: str) -> Cache:
        return Cache(self.folder / kind, self.settings.cache_hours * 3600)
