"""Subtitle files, cited by time."""

from stilts.knowledge.documents.document import Content, Line, Source
from stilts.knowledge.media.subtitles import read_subtitles
from stilts.knowledge.media.transcript import paragraphs


def read(source: Source) -> Content:
    spoken = paragraphs(read_subtitles(source.path).cues)
    lines = [Line(each.text, place=each.place) for each in spoken]
    return Content(lines, methods=("subtitles",), has_markup=False)
