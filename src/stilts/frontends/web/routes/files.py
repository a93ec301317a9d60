"""Uploading attachments, showing attached pictures, and browsing for a workspace."""

import asyncio
import os
from base64 import b64decode
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Request
from pydantic import Field
from starlette.responses import Response

from stilts.agent.attachments.keeping import cost
from stilts.app.chats.errors import NotFoundError
from stilts.app.chats.preferences import folder
from stilts.app.home import home
from stilts.core.errors import StiltsError
from stilts.core.events import Wire
from stilts.frontends.web.routes.common import Chats, Info, Server
from stilts.knowledge.documents.files import MAX_BYTES
from stilts.knowledge.documents.reading import is_image
from stilts.models.images import image_part
from stilts.store import copies
from stilts.workspace.text import read_bytes

router = APIRouter(tags=["files"])

_MOST_FOLDERS = 1_000
_RECENT = 8
_TEXT_CHARS = 100_000
_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


class Extracted(Wire):
    id: str = Field(description="For the `attachments` of /api/generate.")
    chat_id: str
    name: str
    tokens: int | None = Field(description="An estimate. None for a picture or a recording.")
    fits_whole: bool
    notes: tuple[str, ...]
    text: str = Field(description=f"Its first {_TEXT_CHARS:,} characters.")


class Folders(Wire):
    path: str
    parent: str | None
    folders: list[str] = Field(description="The paths of those within it that are not hidden.")
    more: bool
    recent: list[str]


async def _refuse_a_form(request: Request) -> None:
    """Its framing would be taken for a part of the file."""
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        raise HTTPException(415, "Send the file itself as the body, as curl --data-binary does.")


@router.post(
    "/extract",
    dependencies=[Depends(_refuse_a_form)],
    openapi_extra={"requestBody": {"content": _FILE, "required": True}},
)
async def extract(
    server: Server,
    request: Request,
    name: str,
    chat_id: Annotated[
        str | None, Query(alias="chatId", description="Left out, a new one.")
    ] = None,
) -> Extracted:
    """Upload a file of up to 100 MB as the body, and learn what it would cost in a chat."""
    desk, uploads = server.desk, server.uploads
    info = None if chat_id is None else desk.find(chat_id)
    path = uploads.path(upload := await uploads.add(name, request.stream()))
    try:
        session = (await desk.open((info or desk.create()).id)).session
        if session.log.model[0]:
            with suppress(StiltsError):
                await session.model()  # Only now is the true size of the window known.
        priced, text = await cost(session.setup, path, path.name), ""
        if priced.tokens is not None:
            read = session.setup.toolbox.context.documents.read
            blocks = (await asyncio.to_thread(read, path, path.name)).blocks
            text = "\n\n".join(block.text for block in blocks)[:_TEXT_CHARS]
    except BaseException:
        uploads.discard(upload)
        raise
    return Extracted(id=upload, chat_id=session.info.id, text=text, **dict(priced))


@router.get("/chats/{id}/picture", responses={200: {"content": {"image/*": {}}}})
async def picture(desk: Chats, info: Info, name: str) -> Response:
    """The copy of an attached picture, as a model would be shown it. No other file is served."""
    if not (is_image(name) and (attachment := desk.log(info).attachments.get(name))):
        raise NotFoundError(f"No picture {name[:80]!r} is attached.")
    kept = copies.path_of(desk.hub.launch.state or home(), attachment.kept)
    image = await asyncio.to_thread(lambda: image_part(read_bytes(kept, MAX_BYTES)))
    return Response(b64decode(image.base64), media_type=image.media_type)


@router.get("/fs/dirs")
async def list_folders(desk: Chats, path: str = "") -> Folders:
    """The folders in a folder, by its real path. Files are never listed."""
    real = folder(path) if path else desk.shared.workspace
    within = await asyncio.to_thread(_folders_in, real)
    recent = filter(os.path.isdir, desk.store.workspaces(_RECENT * 8))
    return Folders(
        path=str(real),
        parent=str(real.parent) if real.parent != real else None,
        folders=within[:_MOST_FOLDERS],
        more=len(within) > _MOST_FOLDERS,
        recent=list(recent)[:_RECENT],
    )


def _folders_in(parent: Path) -> list[str]:
    with os.scandir(parent) as entries:
        shown = (e.path for e in entries if not e.name.startswith(".") and e.name.isprintable())
        return sorted(filter(os.path.isdir, shown), key=str.casefold)
