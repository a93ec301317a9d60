"""Settings for searching and fetching."""

from typing import Annotated, Literal

from pydantic import Field

from stilts.core.settings import NEEDS_TRUST, Settings

SearchMode = Literal["off", "auto", "always"]


class WebSettings(Settings):
    search: Annotated[SearchMode, NEEDS_TRUST] = Field(
        default="auto", description="When to look things up on the web: off, auto or always."
    )
    searxng_url: Annotated[str, NEEDS_TRUST] = Field(
        default="",
        pattern=r"^(https?://\S+)?$",
        description="A SearXNG to search with; empty means DuckDuckGo.",
    )
    duckduckgo_url: Annotated[str, NEEDS_TRUST] = Field(
        default="https://html.duckduckgo.com/html/",
        pattern=r"^https?://\S+$",
        description="DuckDuckGo's search page for browsers without scripts.",
    )
    region: str = Field(
        default="",
        pattern=r"^([A-Za-z]{2}[-_][A-Za-z]{2})?$",
        description="Country and language of the results, such as us-en or ch-fr.",
    )
    allow_hosts: Annotated[tuple[str, ...], NEEDS_TRUST] = Field(
        default=(), description="Private hosts that may be read, each as host or host:port."
    )
    browser: Annotated[str, NEEDS_TRUST] = Field(
        default="", description="The Chromium for pages that need scripts; empty means find one."
    )
    max_bytes: Annotated[int, NEEDS_TRUST] = Field(
        default=20_000_000, ge=1, description="The largest page or PDF to fetch, unpacked."
    )
    max_repo_bytes: Annotated[int, NEEDS_TRUST] = Field(
        default=300_000_000, ge=1, description="The largest clone, with its files checked out."
    )
    seconds: float = Field(
        default=20, gt=0, description="The time for one search or page. A clone gets ten times it."
    )
    cache_hours: float = Field(
        default=24, ge=0, description="How long a fetched page or a clone counts as current."
    )
