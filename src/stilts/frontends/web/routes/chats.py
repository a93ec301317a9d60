"""Listing, reading, changing and exporting chats."""

import asyncio
import json
import re
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from pydantic import Field
from starlette.responses import Response

from stilts.app.chats.desk import Desk
from stilts.app.chats.export import as_markdown
from stilts.app.chats.options import ChatOptions, Strict
from stilts.app.chats.preferences import folder
from stilts.app.chats.viewing import Chat, Summary, Viewer, summary
from stilts.app.connection import ModelChoice
from stilts.app.home import home
from stilts.core.errors import UsageError
from stilts.core.events import Wire
from stilts.frontends.web.frames import frames, with_html
from stilts.frontends.web.routes.common import MOST, STREAM, Chats, Confirmed, Info, stream
from stilts.models.addresses import server_endpoint
from stilts.models.reference import ServerReference, parse_reference
from stilts.store.sessions import SessionInfo, Store

router = APIRouter(prefix="/chats", tags=["chats"])

Turns = Annotated[int, Query(ge=1, le=MOST, description="How many of the latest turns.")]


class Changes(Strict):
    """What is left out stays as it is."""

    title: str | None = Field(default=None, max_length=200)
    pinned: bool | None = None
    workspace: str | None = None
    model: str | None = Field(default=None, max_length=500)
    url: str = Field(default="", max_length=500, description="The server of `model`.")
    options: ChatOptions | None = None


class Listing(Wire):
    chats: list[Summary]
    more: bool


@router.get("")
async def list_chats(
    desk: Chats,
    q: Annotated[str, Query(max_length=200, description="Text in a title or message.")] = "",
    limit: Annotated[int, Query(ge=1, le=MOST)] = 100,
    offset: Annotated[int, Query(ge=0, le=MOST)] = 0,
) -> Listing:
    """Pinned chats first, then the newest. Those in which nothing was said are left out."""

    def search() -> list[tuple[SessionInfo, bool]]:
        with Store(desk.hub.launch.state or home()) as store:
            return store.listing(q.strip(), limit + 1, offset)

    found = await asyncio.to_thread(search)
    return Listing(chats=[summary(desk, *each) for each in found[:limit]], more=len(found) > limit)


@router.post("", status_code=201)
async def create_chat(
    desk: Chats, body: Changes | None = None, confirmed: Confirmed = False
) -> Chat:
    changes = body or Changes()
    _check(desk, changes, desk.shared.defaults, confirmed)
    info = desk.create(folder(changes.workspace) if changes.workspace else None)
    await _change(desk, info, changes)
    return await Viewer(desk, info.id).look()


@router.get("/{id}")
async def read_chat(desk: Chats, info: Info, turns: Turns = MOST) -> Chat:
    """With the reply so far, if one is being written."""
    return await with_html(await Viewer(desk, info.id, turns).look())


@router.put("/{id}")
async def change_chat(
    desk: Chats, info: Info, body: Changes, confirmed: Confirmed = False
) -> Summary:
    """An open chat changes its model afterwards, since that may need a download or a consent."""
    _check(desk, body, desk.options(info), confirmed)
    await _change(desk, info, body)
    return summary(desk, desk.find(info.id), desk.store.is_pinned(info))


@router.delete("/{id}", status_code=204)
async def delete_chat(desk: Chats, info: Info) -> None:
    """With all of its branches. A reply in progress is stopped."""
    await desk.delete(info)


@router.post("/{id}/close", status_code=204)
async def close_chat(desk: Chats, info: Info) -> None:
    """Let another process resume it. A prompt opens it again."""
    await desk.release(info)


@router.get("/{id}/view", **STREAM)
async def watch_chat(desk: Chats, info: Info, turns: Turns = 30) -> Response:
    """The chat each time that it changes. An unchanged turn is its id, and such a block null."""
    return stream(frames(desk, info.id, turns))


@router.get("/{id}/export", responses={200: {"content": {"text/markdown": {}}}})
async def export_chat(desk: Chats, info: Info, format: Literal["md", "json"] = "md") -> Response:
    chat = await Viewer(desk, info.id).look()
    if format == "md":
        text, kind = as_markdown(chat.title, chat.turns), "text/markdown"
    else:
        kept = {"id", "title", "workspace", "model", "updated", "options", "turns", "plan"}
        fields = chat.model_dump(by_alias=True, include=kept, exclude_defaults=True)
        text, kind = json.dumps(fields, ensure_ascii=False, indent=2), "application/json"
    name = "-".join(re.findall(r"[a-z0-9]+", chat.title.lower())) or "chat"
    saved_as = {"Content-Disposition": f'attachment; filename="{name}.{format}"'}
    return Response(text.encode(errors="replace"), headers=saved_as, media_type=kind)


def _check(desk: Desk, changes: Changes, options: ChatOptions, confirmed: bool) -> None:
    """Before anything is changed, so that a refusal changes nothing."""
    if changes.options:
        desk.shared.check_options(changes.options, options, confirmed=confirmed)
    if changes.model is None and changes.url:
        raise UsageError("A url goes with a model. Send both.")
    reference = None if changes.model is None else parse_reference(changes.model)
    if isinstance(reference, ServerReference) and changes.url:
        server_endpoint(reference, changes.url)


async def _change(desk: Desk, info: SessionInfo, changes: Changes) -> None:
    if changes.workspace and str(root := folder(changes.workspace)) != info.workspace:
        await desk.move(info, root)
    if changes.title is not None:
        desk.store.rename(info, changes.title.strip())
    if changes.pinned is not None:
        desk.store.pin(info, changes.pinned)
    if changes.options:
        desk.set_options(info, changes.options)
    if changes.model is not None and (changes.model, changes.url) != (info.model, info.url):
        desk.set_model(info, ModelChoice(changes.model, changes.url))
    desk.touch(info.id)
