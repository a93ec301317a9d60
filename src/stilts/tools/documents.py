"""The tools that read documents and attachments."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import BeforeValidator, Field

from stilts.core.errors import ToolError
from stilts.core.events import Emit
from stilts.core.tool import Effect, ToolResult
from stilts.knowledge.documents.document import Document
from stilts.knowledge.documents.folders import documents_among
from stilts.knowledge.documents.reading import is_image, is_recording
from stilts.knowledge.documents.settings import DocumentSettings
from stilts.knowledge.documents.threads import in_thread
from stilts.tools import passages
from stilts.tools.attached import current, locate
from stilts.tools.context import ToolContext
from stilts.tools.tool import Tool
from stilts.workspace.walk import walk

_OCR_WORDS = {"auto": None, "always": True, "never": False}

Pages = Annotated[str, Field(description="of a PDF or slides, like 1-3,7")]
Query = Annotated[str, Field(description="show only the passages about this")]
Start = Annotated[int, Field(description="passage to continue from")]
Ocr = Annotated[
    bool | None,
    BeforeValidator(lambda value: _OCR_WORDS.get(str(value).lower(), value)),
    Field(description="true for every page; scans get it anyway"),
]
Vision = Annotated[bool, Field(description="have a vision model look, and answer query")]


class _Wanted(NamedTuple):
    pages: str
    query: str
    start: int
    ocr: bool | None = None
    vision: bool = False


@dataclass(frozen=True)
class DocumentTools:
    settings: DocumentSettings
    look: Callable[[Emit, bytes, str], Awaitable[str]]
    listen: Callable[[Path, str, Emit], Awaitable[Document]]
    vision_model: Callable[[], str] = str
    """The model that `look` asks. Its answers are reused only if its name is known."""
    has_a_vision_model: bool = False
    """One is set aside for images, so an attached picture goes to it unasked."""

    @property
    def tools(self) -> tuple[Tool, ...]:
        ingest = Tool(self.document_ingest, Effect.READ, ("read_pdf",))
        return ingest, Tool(self.read_attachment, Effect.READ)

    async def document_ingest(
        self,
        context: ToolContext,
        path: str,
        pages: Pages = "",
        query: Query = "",
        start: Start = 1,
        ocr: Ocr = None,
        vision: Vision = False,
    ) -> ToolResult:
        """Read or search a PDF, Office file, EPUB, HTML, scan or picture, or a folder of them."""
        real, name = await asyncio.to_thread(locate, context, path)
        if not real.is_dir():
            return await self._read(context, real, name, _Wanted(pages, query, start, ocr, vision))
        if pages or vision or ocr is not None:
            raise ToolError("`pages`, `ocr` and `vision` are for one file. Name it in `path`.")
        return await self._read_folder(context, real, query)

    async def read_attachment(
        self,
        context: ToolContext,
        name: str = "",
        query: Query = "",
        pages: Pages = "",
        start: Start = 1,
    ) -> ToolResult:
        """Read or search a file that the user attached."""
        attached = context.attachments()
        if not attached:
            raise ToolError("Nothing is attached. document_ingest reads the folder's documents.")
        similar = [each for each in attached if name.casefold() in each.casefold()]
        if name not in attached and len(similar) != 1:
            raise ToolError(f"Give `name` as one of: {', '.join(attached)}.")
        attachment = attached[name if name in attached else similar[0]]
        vision = self.has_a_vision_model and is_image(attachment.name)
        wanted = _Wanted(pages, query, start, vision=vision)
        return await self._read(context, current(context, attachment), attachment.name, wanted)

    async def _read(
        self, context: ToolContext, path: Path, name: str, wanted: _Wanted
    ) -> ToolResult:
        document, room = await self._open(context, path, name, wanted), context.max_chars
        if wanted.query.strip() and not wanted.vision and not passages.fits(document, room):
            search = context.documents.search
            hits = await asyncio.to_thread(search, [document], wanted.query, passages.MOST_HITS)
            return passages.matching(document, hits, room)
        again = " and ".join(key for key in ("pages", "ocr", "vision") if getattr(wanted, key))
        return passages.in_order(document, max(wanted.start, 1), room, again=again)

    async def _open(self, context: ToolContext, path: Path, name: str, wanted: _Wanted) -> Document:
        library, emit = context.documents, context.emit
        if is_recording(path.name):
            heard = await self.listen(path, name, emit)
            heard = heard.model_copy(update={"methods": ("transcript",)})
            return await asyncio.to_thread(library.add, heard)
        if wanted.vision:
            from stilts.knowledge.documents.looking import look_at

            look = partial(self._look_once, context)
            return await asyncio.to_thread(
                library.add, await look_at(path, name, wanted.pages, wanted.query, look)
            )
        return await in_thread(
            emit, lambda report: library.read(path, name, wanted.pages, wanted.ocr, report)
        )

    async def _look_once(self, context: ToolContext, picture: bytes, question: str) -> str:
        library, model = context.documents, self.vision_model()
        key = f"vision {hashlib.sha256(picture).hexdigest()} {(model, question)!a}"
        if model and (seen := await asyncio.to_thread(library.recall, key)):
            return seen
        seen = await self.look(context.emit, picture, question)
        await asyncio.to_thread(library.keep, key, seen.encode(errors="replace").decode())
        return seen

    async def _read_folder(self, context: ToolContext, folder: Path, query: str) -> ToolResult:
        library, seconds = context.documents, self.settings.folder_seconds
        listed = await asyncio.to_thread(walk, context.workspace, folder)
        files, pictures = documents_among(listed.files)
        notes = [f"{pictures:,} pictures were not read; name one to read it."] * bool(pictures)
        if not files:
            raise ToolError(" ".join(["There are no documents in that folder.", *notes]))
        if not listed.complete:
            notes.append(f"Stopped at {len(listed.files):,} files (workspace.max_files).")
        found = await in_thread(
            context.emit, lambda report: library.collect(files, seconds, report)
        )
        if not query.strip():
            return passages.listing(found, context.max_chars, notes)
        hits = await asyncio.to_thread(library.search, found.readings, query, passages.MOST_HITS)
        return passages.across(found, hits, context.max_chars, notes)
