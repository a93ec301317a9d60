"""Attaching a file to a session, and what it will cost."""

import asyncio
import hashlib
import os
import shutil
import tempfile
from collections.abc import Sequence
from itertools import chain, count
from pathlib import Path

from stilts.agent.attachments.showing import is_only_queried, room
from stilts.agent.setup import Setup
from stilts.core.errors import ToolError, cause_and_remedy
from stilts.core.messages import Frozen, Message
from stilts.core.model import Request
from stilts.knowledge.database import is_storable
from stilts.knowledge.documents.files import MAX_BYTES, checked_version
from stilts.knowledge.documents.reading import is_image, is_recording
from stilts.knowledge.documents.threads import in_thread
from stilts.knowledge.tables.loading import load_table
from stilts.knowledge.tables.table import Options
from stilts.store import copies
from stilts.store.log import Attachment
from stilts.tools import passages
from stilts.tools.context import ToolContext

MOST_ATTACHMENTS = 20

_MAX_RECORDING_BYTES = 50 * 10**9


class Cost(Frozen):
    name: str
    tokens: int | None = None
    """An estimate. None for a picture, a recording or a large table, which are not read as text."""
    fits_whole: bool = False
    """In what is left of the window, if it is the only attachment."""
    window: int = 0
    """In tokens. Until a model is open it is the size asked for, and the model may have less."""
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        if self.tokens is None:
            return " ".join([f"{self.name}.", *(self.notes or ["It is read at the next prompt."])])
        fit = (
            f"which fit whole in a window of {self.window:,}"
            if self.fits_whole
            else "so each prompt gets the parts that match it"
        )
        return " ".join([f"{self.name}: about {self.tokens:,} tokens, {fit}.", *self.notes])


async def attach(setup: Setup, paths: Sequence[str]) -> list[str]:
    """All of the files or, if one cannot be read, none. Gives their names."""
    context, log = setup.toolbox.context, setup.log
    origins = list(dict.fromkeys(_origin(context, path) for path in paths))
    if len({*map(str, origins), *(a.origin for a in log.attachments.values())}) > MOST_ATTACHMENTS:
        raise ToolError(
            f"A session holds up to {MOST_ATTACHMENTS} attachments. /detach takes one back, and"
            " any number of documents can be asked about from their folder, with -C."
        )
    for origin in origins:
        await cost(setup, origin, origin.name)
    folder = copies.folder(context.state)
    made = [await asyncio.to_thread(_copy, origin, folder) for origin in origins]
    names = []
    for origin, copy in zip(origins, made, strict=True):
        names.append(_name(context, origin))
        kept = copies.name_of(context.state, copy)
        log.append(Attachment(name=names[-1], origin=str(origin), kept=kept))
    return names


def detach(setup: Setup, name: str) -> None:
    if not (attachment := setup.log.attachments.get(name)):
        attached = ", ".join(setup.log.attachments) or "nothing"
        raise ToolError(f"{name[:80]} is not attached. Attached: {attached}.")
    setup.log.append(attachment.model_copy(update={"kept": ""}))


async def cost(setup: Setup, path: Path, name: str) -> Cost:
    """What a file would take, whether or not it is attached. It refuses one that cannot be read."""
    context, window = setup.toolbox.context, setup.window
    checked_version(path, _MAX_RECORDING_BYTES if is_recording(path.name) else MAX_BYTES)
    if is_image(path.name):
        await asyncio.to_thread(_check_picture, path)
    if is_image(path.name) or is_recording(path.name):
        return Cost(name=name)
    if is_only_queried(path):
        rows = (await asyncio.to_thread(load_table, path, name, Options())).table.rows
        return Cost(name=name, notes=(f"Its {rows:,} rows are queried as a table.",))
    read = context.documents.read
    document = await in_thread(context.emit, lambda report: read(path, name, report=report))
    text = "\n\n".join(passages.labelled(document.blocks))
    return Cost(
        name=name,
        tokens=window.estimate(Request([Message.user(text)])),
        fits_whole=passages.fits(document, room(window, window.estimate(setup.request()), text)),
        window=window.size,
        notes=document.notes,
    )


def _origin(context: ToolContext, path: str) -> Path:
    if "\0" in path or not is_storable(path):
        raise ToolError(f"Cannot attach {path[:80]!a}: its name is not valid text. Rename it.")
    origin = Path(os.path.realpath(context.workspace.root / os.path.expanduser(path)))  # noqa: PTH111
    if os.path.isdir(origin):  # noqa: PTH112 - Path.is_dir raises if it may not look
        raise ToolError(f"{path} is a folder. Attach its files, or ask about all of them with -C.")
    return origin


def _name(context: ToolContext, origin: Path) -> str:
    """Its path in the workspace, or else a name that no other file has there."""
    workspace, attached = context.workspace, context.attachments()
    if earlier := [each.name for each in attached.values() if each.origin == str(origin)]:
        return earlier[0]
    if origin.is_relative_to(workspace.root):
        return workspace.name(origin)
    numbered = (f"{origin.stem}-{number}{origin.suffix}" for number in count(2))
    return next(
        name
        for name in chain([origin.name], numbered)
        if name not in attached and not os.path.lexists(workspace.root / name)
    )


def _copy(origin: Path, folder: Path) -> Path:
    """A copy outlasts an upload's temporary file. A long recording is left where it is."""
    try:
        if origin.stat().st_size > MAX_BYTES:
            return origin
        with origin.open("rb") as file:
            kept = folder / hashlib.file_digest(file, "sha256").hexdigest()[:32] / origin.name
        if not kept.exists():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            kept.parent.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                shutil.copyfile(origin, Path(scratch, origin.name)).replace(kept)
    except OSError as error:
        raise ToolError(
            f"Cannot keep a copy of {origin.name} in {folder}: {cause_and_remedy(error)}"
        ) from None
    return kept


def _check_picture(path: Path) -> None:
    from stilts.knowledge.documents.image import open_pictures

    with open_pictures(path) as pictures:
        pictures.render(1)
