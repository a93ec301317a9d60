"""The part of research that needs no model: searching, reading the hits and ranking passages."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from stilts.core.errors import ToolError
from stilts.knowledge.documents.document import Block
from stilts.knowledge.terms import match, rank, terms
from stilts.knowledge.web.found import Page, Results

QUERY_CHARS = 200

_PAGES_A_SEARCH = 4
_RERANKED = 40
_NAMED = 8
_FLOOR = 0.3
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z])|\n")
_NEARLY_ALL = 0.8
_NAME = re.compile(r"[A-Z\d_]|\w\.\w")
_DOTTED = re.compile(r"\w+(?:(?:\.|::)\w+)+|\w+_\w+")


@dataclass(frozen=True)
class Finding:
    page: Page
    block: Block
    score: float
    """As a share of the best."""
    coverage: float
    """How much of the question it holds, with its heading and its page's title."""

    @property
    def link(self) -> str:
        return self.page.link(self.block)

    @property
    def text(self) -> str:
        return _in_context(self.page, self.block)


@dataclass
class Gathering:
    search: Callable[[str], Awaitable[Results]]
    fetch: Callable[[str], Awaitable[Page]]
    may_overlap: Callable[[], bool] = lambda: True
    """False while each fetch has to be approved."""
    queries: list[str] = field(default_factory=list)
    pages: dict[str, Page] = field(default_factory=dict)
    gaps: list[str] = field(default_factory=list)
    """A sentence for each thing that could not be searched or read."""
    _tried: set[str] = field(default_factory=set)

    async def look_up(self, query: str) -> None:
        """Read the best hits that are new. A failed search raises, unless some were read."""
        query = " ".join(query.split())[:QUERY_CHARS]
        if not query or query in self.queries:
            return
        try:
            results = await self.search(query)
        except ToolError as error:
            if not self.pages:
                raise
            self._note(str(error))
            return
        self.queries.append(query)
        for failure in results.failures:
            self._note(f"A search engine did not answer ({failure}).")
        urls = [hit.url.partition("#")[0] for hit in results.hits]
        wanted = len(self.pages) + _PAGES_A_SEARCH
        for _ in range(2):  # The second time, in place of those that could not be read.
            new = [url for url in dict.fromkeys(urls) if url not in self._tried]
            await self.read(*new[: wanted - len(self.pages)])

    async def read(self, *urls: str) -> None:
        self._tried.update(urls)
        if self.may_overlap():
            pages = await asyncio.gather(*map(self._page, urls))
        else:
            pages = [await self._page(url) for url in urls]
        for page in filter(None, pages):
            self.pages.setdefault(page.path, page)
            for note in page.notes:
                self._note(f"{page.path}: {note}")

    def findings(self, *wordings: str) -> list[Finding]:
        """The passages that match one question, however it is worded. Best first."""
        blocks = [(page, block) for page in self.pages.values() for block in page.blocks]
        texts = [_in_context(page, block) for page, block in blocks]
        scores: dict[int, float] = {}
        coverages: dict[int, float] = {}
        for wording in filter(None, dict.fromkeys(wordings)):
            ranked = [
                entry
                for place, entry in enumerate(rank(wording, texts))
                if place < _RERANKED or _is_named(wording, blocks[entry[0]][1])
            ]
            focus = _focus(wording, {position: blocks[position][1] for position, _, _ in ranked})
            for position, score, coverage in ranked:
                block = blocks[position][1]
                score *= (1 + _aboutness(wording, block)) * (_FLOOR + focus[position]) ** 2
                scores[position] = scores.get(position, 0) + score / ranked[0][1]
                coverages[position] = max(coverages.get(position, 0), coverage)
        best = max(scores.values(), default=1)
        order = sorted(scores, key=lambda position: -scores[position])
        return [Finding(*blocks[n], scores[n] / best, coverages[n]) for n in order]

    def coverage(self, question: str) -> float:
        """How much of the question is anywhere in the pages."""
        texts = (block.text for page in self.pages.values() for block in page.blocks)
        return match(question, "\n".join(texts))

    def openings(self) -> list[Finding]:
        return [Finding(page, page.blocks[0], 1, 0) for page in self.pages.values()]

    def query_for_missing(self, question: str) -> str:
        """What the best passage lacks, with the question's names. Empty if it lacks little."""
        best = self.findings(question)[:1]
        if best and best[0].coverage >= _NEARLY_ALL:
            return ""
        held = "".join(finding.text for finding in best)
        content = [word for word in question.split() if terms(word)]
        kept = [word for word in content if match(word, held) < 1 or _NAME.search(word)]
        return " ".join(word.strip("?!,.;") for word in kept)

    async def _page(self, url: str) -> Page | None:
        try:
            return await self.fetch(url)
        except ToolError as error:
            self._note(str(error))
            return None

    def _note(self, gap: str) -> None:
        if gap not in self.gaps:
            self.gaps.append(gap)


def _in_context(page: Page, block: Block) -> str:
    return f"{page.title}\n{_name(block)}\n{block.text}"


def _name(block: Block) -> str:
    """An anchor often has the full name, where the heading has only its last part."""
    anchor = block.place if block.place.startswith("#") else ""
    return f"{anchor} {block.heading}"


def _focus(question: str, blocks: Mapping[int, Block]) -> dict[int, float]:
    """How much of the question one sentence of each block holds, with its section's name."""
    sentences = [
        (position, f"{_name(block)} {sentence}")
        for position, block in blocks.items()
        for sentence in _SENTENCE_END.split(block.text)
    ]
    focus = dict.fromkeys(blocks, 0.0)
    for n, _, coverage in rank(question, [text for _, text in sentences]):
        focus[sentences[n][0]] = max(focus[sentences[n][0]], coverage)
    return focus


def _aboutness(question: str, block: Block) -> float:
    """How much of what the section is called is in the question."""
    called = block.place[1:] if block.place.startswith("#") else block.heading
    return match(called, question) + _NAMED * _is_named(question, block)


def _is_named(question: str, block: Block) -> bool:
    """Whether it is the manual's entry for a name such as `os.walk`."""
    entry = f".{block.place.removeprefix('#')}"
    return any(entry.endswith(f".{name}") for name in _DOTTED.findall(question))
