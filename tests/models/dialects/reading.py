"""Feeds a reply to a `Reader` in pieces, and gives back all that came of it."""

from dataclasses import dataclass, field

from stilts.core.messages import Message
from stilts.core.model import Request, Retraction, TextDelta, ThinkingDelta
from stilts.core.tool import ToolSpec
from stilts.models.dialects.reader import Reader
from stilts.tools.arguments import Arguments


def read_file(context, path: str, start: int = 1, end: int = 0): ...
def search_code(_, query: str, context: int = 0): ...
def list_files(context, pattern: str = ""): ...
def write_file(context, path: str, content: str): ...


ARGUMENTS = {f.__name__: Arguments(f) for f in (read_file, search_code, list_files, write_file)}
TOOLS = [
    ToolSpec(name, "", arguments.schema, aliases=("find_files",) if name == "list_files" else ())
    for name, arguments in ARGUMENTS.items()
]


@dataclass
class Reading:
    content: str
    thinking: str
    calls: list
    errors: list
    shown: str
    """The text deltas that were not retracted."""
    corrections: list = field(compare=False)
    deltas: list = field(compare=False, repr=False)

    @property
    def streamed_thinking(self):
        return "".join(delta.text for delta in self.deltas if isinstance(delta, ThinkingDelta))


def reader_for(*, opens_thinking=False, **fields):
    request = Request([Message.user("Go.")], **{"tools": TOOLS, **fields})
    return Reader(request, opens_thinking=opens_thinking)


def read(*pieces, reasoning="", native=(), cut_off=False, **fields):
    reader = reader_for(**fields)
    deltas = reader.feed_thinking(reasoning) if reasoning else []
    for piece in filter(None, pieces):
        deltas += reader.feed(piece)
    deltas += reader.finish(native, cut_off=cut_off)
    shown = ""
    for delta in deltas:
        if isinstance(delta, Retraction | TextDelta):
            shown = shown + delta.text if isinstance(delta, TextDelta) else ""
    message, bad_calls = reader.result()
    return Reading(
        content=message.text,
        thinking=message.thinking,
        calls=[(call.name, call.arguments) for call in message.calls],
        errors=[bad.kind for bad in bad_calls],
        shown=shown,
        corrections=[bad.correction for bad in bad_calls],
        deltas=deltas,
    )


def read_however_split(text, **fields):
    """Checks that one character at a time, and every cut in two, read as the whole does."""
    whole = read(text, **fields)
    assert whole.shown == whole.content
    assert read(*text, **fields) == whole
    for cut in range(1, len(text)):
        assert read(text[:cut], text[cut:], **fields) == whole, f"cut at {cut}"
    return whole
