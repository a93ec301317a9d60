"""The tools that reach the web. Each asks for the one consent, and only reads."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from stilts.core.errors import ToolError
from stilts.core.events import Progress
from stilts.core.tool import Effect, ToolResult
from stilts.knowledge.index import Index
from stilts.knowledge.terms import rank
from stilts.knowledge.web.found import Page
from stilts.knowledge.web.gathering import Gathering
from stilts.knowledge.web.packs import Citation, Pack
from stilts.tools import code, reading
from stilts.tools.context import ToolContext
from stilts.tools.tool import Action, Tool, tool
from stilts.workspace.paths import Workspace

CONSENT = "web"
WEB_TOOLS = ("web_search", "fetch_url", "research_pack", "inspect_repo")

_MOST_HITS = 20
_MOST_QUERIES = 4
_PACKED_PASSAGES = 8
_FOOTER_CHARS = 160


@tool(Effect.NETWORK)
def web_search(
    context: ToolContext,
    query: str,
    region: Annotated[str, Field(description="country-language, like us-en")] = "",
    limit: int = 5,
) -> Action:
    """Search the web, for whatever is current or outside this folder. fetch_url reads a hit."""

    async def run() -> ToolResult:
        results = await context.web.search(query, region)
        hits = results.hits[: min(max(limit, 1), _MOST_HITS)]
        lines = [f"{hit.title}\n{hit.url}\n{hit.snippet}".strip() for hit in hits]
        notes = [f"An engine did not answer ({failure})." for failure in results.failures]
        notes += ["These are snippets. Read a page with fetch_url before you cite it."] * bool(hits)
        found = lines or ["The search worked, and found nothing. Try other words."]
        return ToolResult(_with_footer(found, notes), results)

    return _consented(context, run, f"{query}\nIt goes to {context.web.engine}.")


@tool(Effect.NETWORK, "fetch_page")
def fetch_url(
    context: ToolContext,
    url: str,
    query: Annotated[str, Field(description="show only the passages about this")] = "",
    start: Annotated[int, Field(description="passage to continue from")] = 1,
    scripts: Annotated[bool, Field(description="run the page's scripts first")] = False,
) -> Action:
    """Read the main text of a web page, PDF or text file at a URL."""

    async def run() -> ToolResult:
        page = await context.web.fetch(url, scripts=scripts)
        return ToolResult(_shown(page, query, max(start, 1), context.max_chars), page)

    return _consented(context, run, url)


@tool(Effect.NETWORK)
def research_pack(
    context: ToolContext,
    question: str,
    queries: Annotated[tuple[str, ...], Field(description="searches, if not the question")] = (),
) -> Action:
    """Search the web, read the best pages, and save numbered passages to cite as Markdown."""
    web, searches = context.web, queries[:_MOST_QUERIES] or [question]
    if not all(text.strip() for text in (question, *searches)):
        raise ToolError("The question or a query is empty. Say what to find out.")

    async def run() -> ToolResult:
        gathering = Gathering(web.search, web.fetch)
        for query in searches:
            await gathering.look_up(query)
        await gathering.look_up(gathering.query_for_missing(question))
        findings = gathering.findings(question, *queries)[:_PACKED_PASSAGES]
        if not findings:
            raise ToolError(" ".join(["No page that was read matches.", *gathering.gaps]))
        pack = Pack.of(question, gathering, [Citation.of(f, f.block.text) for f in findings])
        notes = [f"Saved as {pack.save(web.packs)}.", *pack.gaps]
        passages = [f"[{n}] {c.link}\n{c.quote}" for n, c in enumerate(pack.citations, 1)]
        shown = _fitting(passages, context.max_chars - len(" ".join(notes)))
        extent = f"{len(shown)} passages of {len(pack.pages)} pages. Cite them by number and URL."
        return ToolResult(_with_footer(shown, [extent, *notes]), pack)

    return _consented(context, run, "\n".join([*searches, f"It goes to {web.engine}."]))


@tool(Effect.NETWORK)
def inspect_repo(
    context: ToolContext,
    url: str,
    query: Annotated[str, Field(description="what to find in it")] = "",
    path: Annotated[str, Field(description="a file to read, or a folder")] = "",
    start: Annotated[int, Field(description="line of the file")] = 1,
    ref: Annotated[str, Field(description="branch or tag")] = "",
) -> Action:
    """Search or read the current source of a public git repository."""

    async def run() -> ToolResult:
        context.emit(Progress(content=f"Cloning {url}"))
        clone = await context.web.clone(url, ref)
        workspace = Workspace(clone.root)
        chosen, arguments = reading.list_files, dict[str, object](pattern=path)
        if query.strip():
            chosen, arguments = code.search_index, {"query": query, "path": path}
        elif path and workspace.existing(path).is_file():
            chosen, arguments = reading.read_file, {"path": path, "start": start}
        with closing(Index(workspace, clone.index)) as index:
            inside = replace(context, workspace=workspace, index=index, attachments=dict)
            result = await (await chosen.prepare(inside, arguments)).run()
        return replace(result, text=f"{url} at commit {clone.commit}:\n{result.text}")

    return _consented(context, run, url)


def is_open(context: ToolContext, tools: Sequence[Tool]) -> bool:
    """Whether the user has left the web on, both as a mode and as a tool."""
    return context.web.mode != "off" and web_search in tools


def _consented(
    context: ToolContext, run: Callable[[], Awaitable[ToolResult]], preview: str
) -> Action:
    if context.web.mode == "off":
        raise ToolError(
            "The web is turned off. The user can turn it on with web.search or /search."
        )
    return Action(run, preview, consent=CONSENT)


def _shown(page: Page, query: str, start: int, chars: int) -> str:
    blocks, total = page.blocks, len(page.blocks)
    if query.strip():
        ranked = rank(query, [f"{block.place} {block.heading}\n{block.text}" for block in blocks])
        blocks = tuple(blocks[position] for position, _, _ in ranked)
    elif start > total:
        raise ToolError(f"`start` is past the last passage, number {total}.")
    else:
        blocks = blocks[start - 1 :]
    title = f"{page.title}\n{page.path}".strip()
    passages = [
        f"[{block.place}]\n{block.text}" if query or page.link(block) != page.path else block.text
        for block in blocks
    ]
    shown = _fitting(passages, chars - len(title) - len(" ".join(page.notes)))
    last = start + len(shown) - 1
    if not shown:
        extent = f"None of the {total} passages matches. Without `query`, all are read in order."
    elif query.strip():
        extent = f"Only the {len(shown)} of {total} passages that match best are shown."
    elif len(shown) == total:
        extent = "That is all of it."
    else:
        extent = f"Only passages {start}-{last} of {total} are shown."
        extent += f" Continue with start={last + 1}, or give a query." * (last < total)
    return _with_footer([title, *shown], [extent, *page.notes])


def _fitting(passages: Sequence[str], chars: int) -> list[str]:
    """The first is shown in any case, and the executor says so if it has to cut it."""
    shown: list[str] = []
    room = chars - _FOOTER_CHARS
    for passage in passages:
        if (room := room - len(passage) - 2) < 0 and shown:
            break
        shown.append(passage)
    return shown


def _with_footer(parts: Sequence[str], notes: Sequence[str]) -> str:
    return "\n\n".join([*parts, f"[{' '.join(notes)}]"] if notes else parts)
