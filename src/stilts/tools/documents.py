"""The tool that reads documents."""

from collections.abc import Iterator, Sequence
from typing import Annotated

from pydantic import Field

from stilts.core.errors import ToolError
from stilts.core.tool import Effect, ToolResult
from stilts.knowledge.documents.document import Block, Document
from stilts.knowledge.documents.reading import read_document
from stilts.tools.context import ToolContext
from stilts.tools.tool import tool

_PLACE_CHARS = 40
_FOOTER_CHARS = 220


@tool(Effect.READ, "read_pdf")
def document_ingest(
    context: ToolContext,
    path: str,
    pages: Annotated[str, Field(description="of a PDF, like 1-3,7")] = "",
    start: Annotated[int, Field(description="passage to continue from")] = 1,
) -> ToolResult:
    """Read a PDF, Word, Excel, Markdown or text document."""
    real = context.workspace.existing(path)
    document = read_document(real, context.workspace.name(real), pages)
    start = max(start, 1)
    if start > len(document.blocks):
        raise ToolError(f"`start` is past the last passage, number {len(document.blocks)}.")
    room = max(context.max_chars - _FOOTER_CHARS - len(" ".join(document.notes)), 1)
    shown: list[str] = []
    footer = list(document.notes)
    for text in _labelled(document.blocks[start - 1 :]):
        if len(text) > room:
            if not shown:
                shown.append(text[:room] + "…")
                footer.append(f"Passage {start} is cut short.")
            break
        shown.append(text)
        room -= len(text) + 2
    footer.insert(0, _extent(document, start, start + len(shown) - 1, pages))
    return ToolResult("\n\n".join([*shown, f"[{' '.join(footer)}]"]), document)


def _labelled(blocks: Sequence[Block]) -> Iterator[str]:
    place = ""
    for block in blocks:
        text = block.text.removeprefix(f"{block.place}\n\n")
        yield block.text if block.place == place else f"[{block.place}]\n{text}"
        place = block.place


def _extent(document: Document, first: int, last: int, pages: str) -> str:
    total = len(document.blocks)
    if (first, last) == (1, total):
        return "That is the last passage."
    places = dict.fromkeys(document.blocks[n - 1].place[:_PLACE_CHARS] for n in (first, last))
    extent = f"Only passages {first}-{last} of {total} are shown ({' to '.join(places)})."
    same = " and the same pages" if pages else ""
    return f"{extent} Continue with start={last + 1}{same}." if last < total else extent
