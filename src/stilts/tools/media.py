"""Tools for recordings."""

import asyncio
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field

from stilts.core.errors import ToolError
from stilts.core.messages import Frozen
from stilts.core.tool import Effect, ToolResult
from stilts.knowledge.documents.files import checked_version
from stilts.knowledge.media.lecture import Mark, Section, sections_of, written_sections
from stilts.knowledge.media.reading import MediaReader, is_media
from stilts.knowledge.media.transcript import CLOCK, Transcript, clock, paragraphs, seconds_of
from stilts.knowledge.media.typesetting import MAX_CHARS, typeset
from stilts.tools.context import ToolContext
from stilts.tools.tool import Action, Edited, Tool
from stilts.workspace.changes import Changeset, Write, stamp
from stilts.workspace.text import read_text

_FOOTER_CHARS = 120
_WRITTEN = (".txt", ".text", ".md", ".markdown")


class Heading(Frozen):
    start: Annotated[str, Field(description="like 12:30")]
    title: str


def media_tools(reader: MediaReader) -> tuple[Tool, ...]:
    async def media_ingest(
        context: ToolContext,
        path: str,
        start: Annotated[str, Field(description="time to begin at, like 12:30")] = "",
        language: Annotated[str, Field(description="like en; detected if left out")] = "",
    ) -> ToolResult:
        """Transcribe an audio or video recording, or read subtitles, with times to cite."""
        real, begin = context.workspace.existing(path), _seconds(start or "0")
        transcript = await reader.transcript(real, context.emit, language)
        document = transcript.as_document(context.workspace.name(real))
        return ToolResult(_excerpt(transcript, begin, context.max_chars), document)

    def lecture_pdf(
        context: ToolContext,
        path: Annotated[str, Field(description="a recording, subtitles or a text transcript")],
        output: str = "",
        title: str = "",
        sections: list[Heading] | None = None,
        overwrite: bool = False,
    ) -> Action:
        """Typeset a transcript as a PDF with a title, sections and timestamps."""
        from stilts.runtime.extras import require_extra

        require_extra("media", "Typesetting")
        workspace = context.workspace
        source = workspace.existing(path)
        if not source.is_file():
            raise ToolError(f"{path} is not a file. Use list_files to find one.")
        target = _target(context, output or str(source.with_suffix(".pdf")), overwrite)
        name, seen = workspace.name(target), {target: stamp(target)}
        marks = [(_seconds(heading.start), heading.title) for heading in sections or ()]

        async def run() -> ToolResult:
            own_title, parts, said = await _lecture(reader, context, source, marks)
            heading = title.strip() or own_title or source.stem.replace("_", " ")
            origin = " ".join([f"{source.name}.", *said.notes])
            pdf, warning = await asyncio.to_thread(typeset, heading, origin, parts, said.language)
            Changeset(workspace.root, (Write(target, pdf),), seen, "").apply()
            text = f"Wrote {name} ({len(pdf):,} bytes), titled {heading!r}. {warning}"
            return ToolResult(text.strip(), Edited(diff="", paths=(name,)))

        verb = "Replace" if seen[target] else "Create"
        return Action(run, f"{verb} {name}, from {workspace.name(source)}", [target])

    return Tool(media_ingest, Effect.READ, ("transcribe",)), Tool(lecture_pdf, Effect.WRITE)


def _seconds(time: str) -> float:
    """Of a span such as 1:05-1:30, the start. A plain number is seconds."""
    if not (found := re.fullmatch(rf"({CLOCK}|[0-9]{{1,6}}(\.[0-9]+)?)(-{CLOCK})?", time.strip())):
        raise ToolError(f"{time[:40]!r} is not a time. Write it like 12:30 or 1:02:30.")
    return seconds_of(found[1])


def _excerpt(transcript: Transcript, begin: float, max_chars: int) -> str:
    passages, notes = list(paragraphs(transcript.cues)), " ".join(transcript.notes)
    end = max(passage.end for passage in passages)
    if begin > end:
        raise ToolError(f"`start` is past the last words, at {clock(end)}.")
    # Times are shown rounded down, so each must lead back to its own passage.
    first = max((int(p.start) for p in passages if int(p.start) <= begin), default=0)
    room, shown = max_chars - _FOOTER_CHARS - len(notes), list[str]()
    extent = "That is the end."
    for passage in (passage for passage in passages if passage.start >= first):
        line = f"[{passage.place}] {passage.text}"
        if len(line) > room and shown and int(passage.start) > first:
            extent = f'It runs to {clock(end)}. Continue with start="{clock(passage.start)}".'
            break
        shown.append(line)
        room -= len(line) + 1
    return "\n".join([*shown, f"[{extent} {notes}]"])


def _target(context: ToolContext, output: str, overwrite: bool) -> Path:
    target = context.workspace.resolve(output, write=True)
    name = context.workspace.name(target)
    if target.suffix.lower() != ".pdf" or (stamp(target) and not target.is_file()):
        raise ToolError(f"`output` must name a file that ends in .pdf, not {name}.")
    if stamp(target) and not overwrite:
        raise ToolError(f"{name} already exists. Give another `output`, or set `overwrite`.")
    if stamp(target) and not os.access(target, os.W_OK):
        raise ToolError(f"{name} is read-only. Make it writable first.")
    return target


async def _lecture(
    reader: MediaReader, context: ToolContext, source: Path, marks: Sequence[Mark]
) -> tuple[str, list[Section], Transcript]:
    """Its own title, if it has one, its sections, and what is known of its origin."""
    if is_media(source.name):
        transcript = await reader.transcript(source, context.emit)
        return "", sections_of(transcript.cues, marks), transcript
    if source.suffix.lower() not in _WRITTEN:
        raise ToolError(f"{source.name} is not a recording, subtitles, or a .txt or .md file.")
    checked_version(source, limit := 4 * MAX_CHARS)
    return *written_sections(read_text(source, limit).text, marks), Transcript()
