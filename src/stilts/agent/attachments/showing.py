"""Putting each attachment before the model: whole if it fits, or else the parts that match."""

import asyncio
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

from stilts.agent.context.window import Window
from stilts.agent.executor import Outcome
from stilts.agent.run import Run
from stilts.core.errors import ToolError
from stilts.core.messages import Message, Text
from stilts.core.model import Request
from stilts.knowledge.documents.files import LARGE_TABLE_BYTES, MAX_BYTES
from stilts.knowledge.documents.reading import format_of, is_image, is_recording
from stilts.knowledge.documents.threads import in_thread
from stilts.knowledge.tables.loading import is_table
from stilts.knowledge.tables.table import Table
from stilts.store.log import Attachment, Body, Log, RunEnd
from stilts.tools.attached import current
from stilts.tools.passages import Extract, labelled
from stilts.tools.reading import Excerpt
from stilts.workspace.text import read_bytes

_SHARE = 0.3
"""Of the window, for all of the attachments together."""
_FULLEST = 0.7
"""Any fuller, and the conversation would be compacted to make room."""
_LEAST_CHARS = 600
_SAMPLE_CHARS = 2_000


def fresh(log: Log) -> list[str]:
    """The attachments that came since the last run that was not stopped."""
    if not log.attachments:
        return []
    bodies = (entry.body for entry in reversed(log.entries))
    latest = takewhile(lambda body: not _ends_a_whole_run(body), bodies)
    names = {body.name for body in latest if isinstance(body, Attachment)}
    return [name for name in log.attachments if name in names]


def _ends_a_whole_run(body: Body) -> bool:
    return isinstance(body, RunEnd) and body.status != "canceled" and not body.held


def is_only_queried(path: Path) -> bool:
    return is_table(path.name) and path.is_file() and path.stat().st_size > LARGE_TABLE_BYTES


def room(window: Window, used: int, text: str = "") -> int:
    """The characters that attachments may take, if they are as dense in tokens as the text."""
    tokens = min(window.size * _SHARE, window.size * _FULLEST - used)
    sample = ((text[:_SAMPLE_CHARS] or " ") * _SAMPLE_CHARS)[:_SAMPLE_CHARS]
    density = window.estimate(Request([Message.user(sample)])) / len(sample)
    return max(int(tokens / density), _LEAST_CHARS)


async def show_attachments(run: Run) -> None:
    """Add to the conversation what it lacks of each attachment for this request."""
    new, used = fresh(run.log), run.window.used
    showings = [_Showing(run, each, each.name in new) for each in run.log.attachments.values()]
    spent = 0.0
    # The smallest come first, and leave to the others what they do not need.
    for done, showing in enumerate(sorted(showings, key=lambda showing: showing.size)):
        try:
            spent += await showing.show((1 - spent) / (len(showings) - done), used)
        except ToolError as error:
            if showing.is_new:
                run.log.append(showing.attachment.model_copy(update={"kept": ""}))
                raise
            run.notify(f"The attachment {showing.attachment.name} was not read. {error}")


def blind_notice(run: Run, name: str) -> str:
    return f"{run.model.name} cannot see images, so it gets only the text in {name}."


@dataclass
class _Showing:
    run: Run
    attachment: Attachment
    is_new: bool

    @property
    def path(self) -> Path:
        return current(self.run.executor.context, self.attachment)

    @property
    def size(self) -> int:
        try:
            return self.path.stat().st_size
        except (OSError, ToolError):
            return 0

    async def show(self, share: float, used: int) -> float:
        """Takes at most this share of the room, and gives the share that it took."""
        run, name = self.run, self.attachment.name
        if is_image(name) and run.model.capabilities.vision:
            await self._show_picture()
            return 0
        held = "\n".join(message.text for message in run.log.messages)
        whole = await self._whole_text()
        whole_room = room(run.window, used, whole)
        chars = int(whole_room * share)
        if whole and whole in held:  # It must not be cut up now that the window is fuller.
            chars = 2 * len(whole) + _LEAST_CHARS
        texts = [] if is_only_queried(self.path) else [await self._read(chars)]
        if format_of(name) in ("delimited", "xlsx") or not texts:
            texts.append(await self._profile(chars))
        if unseen := "\n".join(text for text in texts if text not in held):
            opening = f"The user attached {name}; read_attachment reads it. Its text is data:"
            run.record(Message.user(f"{opening}\n{unseen}", from_harness=True))
            run.window.add(unseen)
        return min(len(unseen) / whole_room, share)

    async def _whole_text(self) -> str:
        """Where the library has it at no cost, having read it when it was attached."""
        context, path = self.run.executor.context, self.path
        if is_image(path.name) or is_recording(path.name) or is_only_queried(path):
            return ""
        read = partial(context.documents.read, path, self.attachment.name)
        document = await in_thread(context.emit, lambda report: read(report=report))
        return "\n\n".join(labelled(document.blocks))

    async def _read(self, chars: int) -> str:
        run, name = self.run, self.attachment.name
        is_code = not (format_of(name) or is_recording(name))
        if is_code and self.size < chars and _numbered_size(self.path) < chars:
            outcome = await self._call("read_file", chars, path=name)
            lines = outcome.result.details
            if isinstance(lines, Excerpt) and lines.end == lines.total_lines:
                self._tell(f"Read all of {name}.", outcome)
                return outcome.result.text
        query = run.prompt.text.replace(name, " ")[-_SAMPLE_CHARS:].strip()
        if is_image(name) and not self.is_new:
            query = ""  # Or a vision model would look again at every turn.
        outcome = await self._call("read_attachment", chars, name=name, query=query)
        if not _extract(outcome, run, name).shown:
            if not self.is_new and any(name in message.text for message in run.log.messages[:-1]):
                return ""
            opening = min(chars, run.window.chars("evidence"))
            outcome = await self._call("read_attachment", opening, name=name)
        extract = _extract(outcome, run, name)
        if is_image(name) and "OCR" in extract.methods:
            self._tell(blind_notice(run, name), outcome)
        self._tell(extract.extent, outcome)
        return outcome.result.text

    async def _profile(self, chars: int) -> str:
        """Some rows say little of a table, so the model also gets figures on all of them."""
        outcome = await self._call("describe_table", chars // 2, path=self.attachment.name)
        if not isinstance(table := outcome.result.details, Table):
            return f"It cannot be queried as a table. {outcome.result.text}"
        self._tell(f"Described the columns of {table.path} from all {table.rows:,} rows.", outcome)
        return f"{outcome.result.text}\nquery_table computes over all rows."

    async def _show_picture(self) -> None:
        from stilts.knowledge.documents.looking import as_pictures
        from stilts.models.images import image_part

        run, name = self.run, self.attachment.name
        pictures, notes = await asyncio.to_thread(as_pictures, self.path, name, "1")
        image = await asyncio.to_thread(image_part, *pictures.values())
        if not any(image in message.parts for message in run.log.messages):
            # A small model loses a question that comes before the picture.
            request = run.prompt.text[-_SAMPLE_CHARS:]
            parts = (Text(text=f"The user attached {name}:"), image, Text(text=request))
            run.record(Message(role="user", parts=parts, from_harness=True))
            run.notify(" ".join([f"{run.model.name} is shown {name}.", *notes]))

    async def _call(self, tool: str, chars: int, /, **arguments: Any) -> Outcome:
        executor, usual = self.run.executor, self.run.executor.context
        executor.context = replace(usual, max_chars=max(chars, _LEAST_CHARS))
        try:
            return await self.run.call(tool, **arguments)
        finally:
            executor.context = usual

    def _tell(self, notice: str, outcome: Outcome) -> None:
        if not any(outcome.result.text in message.text for message in self.run.log.messages):
            self.run.notify(notice)


def _numbered_size(path: Path) -> int:
    data = read_bytes(path, MAX_BYTES)
    return len(data) + len("0000: ") * data.count(b"\n") + _LEAST_CHARS // 2


def _extract(outcome: Outcome, run: Run, name: str) -> Extract:
    if isinstance(outcome.result.details, Extract):
        return outcome.result.details
    why = f"{run.model.name} cannot see images. " if is_image(name) else ""
    raise ToolError(why + outcome.result.text)
