"""Passages as a tool's result: as many as fit, under their places, and a note on what was not."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from stilts.core.errors import ToolError
from stilts.core.tool import ToolResult
from stilts.knowledge.documents.document import Block, Document, Method
from stilts.knowledge.documents.finding import Hit
from stilts.knowledge.documents.library import Collection

MOST_HITS = 40

_PLACE_CHARS = 40
_FOOTER_CHARS = 240
_CITED_PLACES = 4
_FEWEST_HITS = 8
_CHARS_PER_HIT = 2_500
"""Past the first few, a larger result gets one more match for this many characters."""
_LEAST_COVERAGE = 0.2
_LEAST_SCORE = 0.25
_SHOWN_PROBLEMS = 3
_HOW: dict[Method, str] = {
    "text layer": "from the text layer",
    "OCR": "by OCR, which can misread",
    "vision model": "by a vision model, which can invent",
    "subtitles": "from subtitles",
    "transcript": "by transcription",
}


class Extract(Document):
    """A document, and how much of it the text shows."""

    passages: int
    shown: tuple[int, ...] = ()
    citations: tuple[tuple[str, str], ...] = ()
    """Each with its file's name first."""

    @property
    def is_whole(self) -> bool:
        return len(self.shown) == self.passages

    @property
    def extent(self) -> str:
        """What was read and how, for the user."""
        places = _places(self.blocks[number - 1] for number in self.shown)
        what = (
            f"only {len(self.shown):,} of the {self.passages:,} passages of {self.path} ({places})"
        )
        if self.is_whole:  # A note may say that some pages gave no passage.
            what = self.path if self.notes else f"all of {self.path}"
        return " ".join([f"Read {what} {how(self.methods)}.", *self.notes])


class Searched(Collection):
    citations: tuple[tuple[str, str], ...] = ()


def how(methods: Iterable[Method]) -> str:
    return " and ".join(_HOW[method] for method in dict.fromkeys(methods))


def fits(document: Document, max_chars: int) -> bool:
    room = _room(document.notes, max_chars)
    return document.chars <= room and sum(len(t) + 2 for t in labelled(document.blocks)) <= room


def in_order(document: Document, start: int, max_chars: int, *, again: str = "") -> ToolResult:
    """`again` names the arguments that a call for the rest must repeat."""
    total = len(document.blocks)
    if start > total:
        raise ToolError(f"`start` is past the last passage, number {total}.")
    room = _room(document.notes, max_chars)
    shown, is_cut = _within(labelled(document.blocks[start - 1 : start + room]), room)
    last = start + len(shown) - 1
    footer = [f"Passage {start} is cut short."] * is_cut
    if (start, last) == (1, total):
        footer.append("That is the last passage.")
    else:
        ends = (document.blocks[n - 1].place[:_PLACE_CHARS] for n in (start, last))
        span = " to ".join(dict.fromkeys(ends))
        footer.append(f"Only passages {start}-{last} of {total} are shown ({span}).")
        if last < total:
            footer.append(f"Continue with start={last + 1}{again and f' and the same {again}'}.")
    return _extract(document, range(start, last + 1), shown, footer)


def matching(document: Document, hits: Sequence[Hit], max_chars: int) -> ToolResult:
    """The best that fit, in the document's order."""
    total, room = len(document.blocks), _room(document.notes, max_chars)
    hits = _worth_showing(hits, max_chars)
    fitting, is_cut = _within((text for hit in hits for text in labelled([hit.block])), room)
    shown = sorted(zip((hit.number for hit in hits), fitting, strict=False))
    extent = (
        f"Only the {len(shown)} of {total:,} passages that match best are shown."
        if shown
        else f"None of the {total:,} passages matches."
    )
    footer = [extent, *["It is cut short."] * is_cut, "Without `query`, all are read in order."]
    return _extract(document, [n for n, _ in shown], [text for _, text in shown], footer)


def across(found: Collection, hits: Sequence[Hit], max_chars: int, notes: list[str]) -> ToolResult:
    """The best passages of several documents."""
    notes = [*gaps(found), *notes]
    hits = _worth_showing(hits, max_chars)
    texts = (f"[{hit.path} ({hit.block.place})]\n{hit.block.text}" for hit in hits)
    shown, is_cut = _within(texts, _room(notes, max_chars))
    cited = dict.fromkeys(
        (hit.path, f"{hit.path} ({hit.block.place})") for hit in hits[: len(shown)]
    )
    extent = "Only the passages that match best are shown." if shown else "No passage matches."
    footer = [_counted(found), extent, *["It is cut short."] * is_cut, *notes]
    return ToolResult(_text(shown, footer), Searched(**dict(found), citations=tuple(cited)))


def listing(found: Collection, max_chars: int, notes: list[str]) -> ToolResult:
    notes = [*gaps(found), *notes]
    lines = (f"{each.path}: {each.chars:,} characters" for each in found.readings)
    shown, _ = _within(lines, _room(notes, max_chars))
    more = [f"{len(found.readings) - len(shown):,} are not listed."] * (
        len(shown) < len(found.readings)
    )
    footer = [_counted(found), *more, "Give `query` to search them.", *notes]
    return ToolResult(_text(["\n".join(shown)], footer), Searched(**dict(found)))


def gaps(found: Collection) -> list[str]:
    """What a search of these documents cannot have found."""
    partial = [f"{each.path}: {note}" for each in found.readings for note in each.notes]
    problems = [*found.refusals, *partial]
    notes = problems[:_SHOWN_PROBLEMS]
    if more := len(problems) - len(notes):
        notes.append(f"There are {more:,} more such notes.")
    if found.unread:
        notes.append(f"There was no time for {found.unread:,} more files. Ask again to go on.")
    return notes


def labelled(blocks: Iterable[Block]) -> Iterable[str]:
    for place, group in groupby(blocks, lambda block: block.place):
        first, *rest = (block.text for block in group)
        yield f"[{place}]\n" + first.removeprefix(f"{place}\n\n")
        yield from rest


def _counted(found: Collection) -> str:
    count, methods = len(found.readings), [m for each in found.readings for m in each.methods]
    return f"Read {count:,} document{'s' * (count != 1)} {how(methods)}".rstrip() + "."


def _worth_showing(hits: Sequence[Hit], max_chars: int) -> list[Hit]:
    if not any(hit.coverage >= _LEAST_COVERAGE for hit in hits):
        return []
    most = max(_FEWEST_HITS, max_chars // _CHARS_PER_HIT)
    return [hit for hit in hits[:most] if hit.score >= hits[0].score * _LEAST_SCORE]


def _extract(
    document: Document, numbers: Sequence[int], texts: Sequence[str], footer: list[str]
) -> ToolResult:
    path, total = document.path, len(document.blocks)
    places = _places(document.blocks[number - 1] for number in numbers)
    citation = path if len(numbers) == total else f"{path} ({places})"
    cited = ((path, citation),) if numbers else ()
    details = Extract(**dict(document), passages=total, shown=tuple(numbers), citations=cited)
    footer = [*footer, f"Read {how(document.methods)}.", *document.notes]
    return ToolResult(_text(texts, footer), details)


def _places(blocks: Iterable[Block]) -> str:
    places = list(dict.fromkeys(block.place[:_PLACE_CHARS] for block in blocks))
    more = len(places) - _CITED_PLACES
    return "; ".join(places[:_CITED_PLACES]) + f" and {more} more" * (more > 0)


def _room(notes: Sequence[str], max_chars: int) -> int:
    return max(max_chars - _FOOTER_CHARS - len(" ".join(notes)), max_chars // 4, 1)


def _within(texts: Iterable[str], room: int) -> tuple[list[str], bool]:
    """The first that fit, and whether that is only the start of the very first."""
    shown: list[str] = []
    for text in texts:
        if len(text) > room:
            return (shown, False) if shown else ([text[:room] + "…"], True)
        shown.append(text)
        room -= len(text) + 2
    return shown, False


def _text(passages: Sequence[str], footer: Sequence[str]) -> str:
    return "\n\n".join([*filter(None, passages), f"[{' '.join(footer)}]"])
