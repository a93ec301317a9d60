"""What was said and when, however that became known."""

import re
from collections.abc import Iterator, Sequence

from stilts.core.messages import Frozen
from stilts.knowledge.documents.document import Block, Document

CLOCK = r"(?:[0-9]{1,3}:)?[0-9]{1,4}:[0-5]?[0-9](?:[.,][0-9]+)?"

_PAUSE_SECONDS = 2
_LONG_PAUSE_SECONDS = 10
_MOST_SECONDS = 60
_LEAST_CHARS, _USUAL_CHARS, _MOST_CHARS = 80, 250, 600
_SENTENCE_END = re.compile(r"""[.?!…\u3002\uff01\uff1f]["'”)\]]?$""")


class Cue(Frozen):
    start: float
    end: float
    text: str

    @property
    def place(self) -> str:
        start, end = clock(self.start), clock(self.end)
        return start if start == end else f"{start}-{end}"


class Transcript(Frozen):
    cues: tuple[Cue, ...] = ()
    language: str = ""
    notes: tuple[str, ...] = ()

    def as_document(self, name: str) -> Document:
        """Its places are times, such as 12:05-12:31."""
        blocks = tuple(Block(text=each.text, place=each.place) for each in paragraphs(self.cues))
        return Document(path=name, blocks=blocks, notes=self.notes)


def clock(seconds: float) -> str:
    """As a player shows it: 4:05 or 1:04:05."""
    minutes, second = divmod(int(seconds), 60)
    hour, minute = divmod(minutes, 60)
    return f"{hour}:{minute:02}:{second:02}" if hour else f"{minute}:{second:02}"


def seconds_of(time: str) -> float:
    """`time` matches `CLOCK`."""
    parts = reversed(time.replace(",", ".").split(":"))
    return float(sum(float(part) * 60**power for power, part in enumerate(parts)))


def paragraphs(cues: Sequence[Cue]) -> Iterator[Cue]:
    """Cues joined into passages that make sense alone, and are short enough to find by ear."""
    held: Cue | None = None
    for cue in cues:
        if held and not _ends_before(held, cue):
            held = Cue(start=held.start, end=max(held.end, cue.end), text=f"{held.text} {cue.text}")
            continue
        if held:
            yield held
        held = cue
    if held:
        yield held


def _ends_before(paragraph: Cue, cue: Cue) -> bool:
    size, pause = len(paragraph.text), cue.start - paragraph.end
    enough = _LEAST_CHARS if pause >= _PAUSE_SECONDS else _USUAL_CHARS
    return (
        pause >= _LONG_PAUSE_SECONDS
        or cue.start - paragraph.start >= _MOST_SECONDS
        or size + len(cue.text) >= _MOST_CHARS
        or (size >= enough and bool(_SENTENCE_END.search(paragraph.text)))
    )
