"""What a search finds and what a page holds."""

import re
from urllib.parse import quote, urlsplit

from stilts.core.messages import Frozen
from stilts.knowledge.documents.document import Block, Document

_URL = re.compile(r"""\bhttps?://(?:[^\s<>"`()]|\([^\s()]*\))+(?<![.,;:!?'*])""", re.IGNORECASE)


def urls_in(text: str) -> list[str]:
    """Without the punctuation around them."""
    return list(dict.fromkeys(_URL.findall(text)))


def without_urls(text: str) -> str:
    return _URL.sub("it", text)


class Hit(Frozen):
    title: str
    url: str
    snippet: str = ""


class Results(Frozen):
    query: str
    hits: tuple[Hit, ...]
    failures: tuple[str, ...] = ()
    """The engines that did not answer, while others did."""


class Page(Document):
    """Its path is its URL. A block's place is an anchor, a PDF's page, a heading or lines."""

    title: str = ""
    fetched: float = 0

    @property
    def site(self) -> str:
        return urlsplit(self.path).netloc.removeprefix("www.")

    def link(self, block: Block) -> str:
        """The URL that opens at the block."""
        if block.place.startswith("#"):
            return f"{self.path}#{quote(block.place[1:], safe=':/')}"
        unit, _, number = block.place.partition(" ")
        return f"{self.path}#page={number}" if unit == "page" and number.isdecimal() else self.path
