"""From an address to the passages of its page, PDF or text."""

import asyncio
import json
import shutil
import time
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError
from w3lib.html import get_meta_refresh

from stilts.core.errors import ToolError
from stilts.core.events import Progress
from stilts.knowledge.documents.blocks import cut
from stilts.knowledge.documents.document import Content, Line, Source
from stilts.knowledge.documents.reading import parse
from stilts.knowledge.web import browser, markup
from stilts.knowledge.web.cache import Cache
from stilts.knowledge.web.client import Client, Response, parse_url
from stilts.knowledge.web.found import Page

_HTML = ("text/html", "application/xhtml+xml")
_TEXT_ENDINGS = ("json", "xml", "javascript", "yaml", "toml", "x-sh")
_UNDECLARED = ("", "application/octet-stream")
_LITTLE_TEXT = 200
_STUB_BYTES, _STUB_SECONDS = 4_000, 10
_TITLE_CHARS = 150
_STORED_FILE = "page.json"
_SAVE_IT = "Download it, and read it with document_ingest."


async def fetch(client: Client, cache: Cache, address: str, chromium: str, scripts: bool) -> Page:
    url = str(parse_url(address))
    # With the listed hosts in the key, taking one off the list hides its cached pages too.
    key = repr((url, scripts, sorted(client.guard.listed)))
    if (entry := cache.current(key)) and (page := _stored(entry)):
        return page
    response = await client.request(url)
    if moved := _moved_to(response):
        response = await client.request(moved)
    if response.status == 429:
        raise ToolError(f"{response.url} is rate-limiting this machine. Wait a while.")
    if not 200 <= response.status < 300:
        raise ToolError(f"{response.url} answered with status {response.status}.")
    draft = cache.draft()
    try:
        page, is_whole = await _read(client, response, draft, chromium, scripts)
        if not page.blocks:
            raise ToolError(" ".join([f"{response.url} holds no text.", *page.notes]))
        if is_whole:
            stored = page.model_dump() | {"blocks": [block.model_dump() for block in page.blocks]}
            (draft / _STORED_FILE).write_text(json.dumps(stored))
            cache.keep(key, draft)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return page


def _moved_to(response: Response) -> str | None:
    """A site that cannot send a redirect leaves a stub that refreshes to the page."""
    if response.kind not in _HTML or len(response.body) > _STUB_BYTES:
        return None
    with suppress(ValueError):
        seconds, target = get_meta_refresh(response.body.decode(errors="replace"), response.url)
        return target if seconds is not None and seconds <= _STUB_SECONDS else None
    return None


def _stored(entry: Path) -> Page | None:
    with suppress(OSError, ValidationError):
        return Page.model_validate_json((entry / _STORED_FILE).read_bytes())
    return None


async def _read(
    client: Client, response: Response, scratch: Path, chromium: str, scripts: bool
) -> tuple[Page, bool]:
    """The page, and whether nothing kept a part of it from being read."""
    url, body, kind = response.url, response.body, response.kind
    declared = response.headers.get("content-type", "")
    if body.startswith(b"%PDF-") or kind == "application/pdf":
        return await _pdf(url, body, scratch, client.seconds), True
    if not (kind in _HTML or (kind in _UNDECLARED and body.lstrip().startswith(b"<"))):
        return await asyncio.to_thread(_plain, response), True
    page, has_scripts = await asyncio.to_thread(_html, url, body, declared)
    if not (scripts or (has_scripts and sum(len(b.text) for b in page.blocks) < _LITTLE_TEXT)):
        return page, True
    try:
        rendered = await browser.render(client, response, chromium)
    except ToolError as error:
        return page.model_copy(update={"notes": (f"Its scripts were not run. {error}",)}), False
    return (await asyncio.to_thread(_html, url, rendered, "text/html; charset=utf-8"))[0], True


def _html(url: str, body: bytes, declared: str) -> tuple[Page, bool]:
    tree = markup.parse_html(body, declared)
    title = markup.spaced(tree.findtext(".//title") or "")[:_TITLE_CHARS]
    has_scripts = tree.find(".//script") is not None
    try:
        lines = markup.main_lines(tree)
    except RecursionError:
        raise ToolError(f"{url} is nested too deeply to be read.") from None
    return _page(url, Content(lines, has_markup=False), title), has_scripts


def _plain(response: Response) -> Page:
    kind = response.kind
    is_text = kind.startswith("text/") or kind.endswith(_TEXT_ENDINGS)
    if not (is_text or (kind in _UNDECLARED and b"\0" not in response.body)):
        raise ToolError(f"{response.url} is {kind or 'binary'}, not HTML, PDF or text.")
    text = markup.text_of(response.body, response.headers.get("content-type", ""))
    lines = [Line(line.rstrip(), number) for number, line in enumerate(text.split("\n"), 1)]
    return _page(response.url, Content(lines))


def _page(url: str, content: Content, title: str = "") -> Page:
    return Page(path=url, blocks=tuple(cut(content)), title=title, fetched=time.time())


async def _pdf(url: str, body: bytes, scratch: Path, seconds: float) -> Page:
    deadline = time.monotonic() + seconds

    def in_time(progress: Progress) -> None:
        if time.monotonic() > deadline:
            raise ToolError(f"Reading {url} took over {seconds:g} s (web.seconds). {_SAVE_IT}")

    (file := scratch / "download.pdf").write_bytes(body)
    # OCR would take minutes.
    source = Source(file, ocr=False, report=in_time, without_ocr=f"OCR needs a file. {_SAVE_IT}")
    try:
        document = await asyncio.to_thread(parse, source, url)
    except ToolError as error:
        raise ToolError(str(error).replace(file.name, url)) from None
    finally:
        with suppress(OSError):  # Windows refuses while a cancelled read still has it open.
            file.unlink()
    return Page(path=url, blocks=document.blocks, notes=document.notes, fetched=time.time())
