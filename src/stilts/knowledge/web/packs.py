"""What research found, and the Markdown file that keeps it."""

import re
import secrets
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from stilts.core.messages import Frozen
from stilts.knowledge.web.gathering import Finding, Gathering
from stilts.knowledge.words import words

_ACTIVE = re.compile(r"[\\<]|!(?=\[)|(?<=\])[(:]")
"""What would make HTML, an image or a link of a page's text."""
_NAME_CHARS = 50


class Citation(Frozen):
    link: str
    title: str
    quote: str
    fetched: float = 0

    @classmethod
    def of(cls, finding: Finding, quote: str) -> Self:
        page = finding.page
        return cls(link=finding.link, title=page.title, quote=quote, fetched=page.fetched)


class Pack(Frozen):
    question: str
    answer: str = ""
    citations: tuple[Citation, ...] = ()
    """Numbered from 1."""
    queries: tuple[str, ...] = ()
    pages: tuple[str, ...] = ()
    gaps: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, question: str, gathering: Gathering, citations: Sequence[Citation], answer: str = ""
    ) -> Self:
        return cls(
            question=question,
            answer=answer,
            citations=tuple(citations),
            queries=tuple(gathering.queries),
            pages=tuple(gathering.pages),
            gaps=tuple(gathering.gaps),
        )

    def markdown(self) -> str:
        sources = [_source(number, each) for number, each in enumerate(self.citations, 1)]
        sections = {
            "Answer": _as_text(self.answer),
            "Sources": "\n\n".join(sources),
            "Searches": _listed(self.queries),
            "Pages read": _listed(self.pages),
            "Not read": _listed(self.gaps),
        }
        parts = [f"## {title}\n\n{text}" for title, text in sections.items() if text]
        return "\n\n".join([f"# {_as_text(' '.join(self.question.split()))}", *parts]) + "\n"

    def save(self, folder: Path) -> Path:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        topic = "-".join(words(self.question.lower()))[:_NAME_CHARS]
        file = folder / f"{time.strftime('%Y%m%d')}-{topic}-{secrets.token_hex(2)}.md"
        file.write_text(self.markdown(), encoding="utf-8", errors="replace")
        return file


def _source(number: int, citation: Citation) -> str:
    day = time.strftime("%Y-%m-%d", time.localtime(citation.fetched))
    quote = "\n".join(f"> {line}".rstrip() for line in _as_text(citation.quote).split("\n"))
    title = f"### [{number}] {_as_text(citation.title)}".rstrip()
    return f"{title}\n\n{_as_text(citation.link)}, fetched {day}\n\n{quote}"


def _listed(items: Sequence[str]) -> str:
    return "\n".join(f"- {_as_text(item)}" for item in items)


def _as_text(text: str) -> str:
    return _ACTIVE.sub(r"\\\g<0>", text)
