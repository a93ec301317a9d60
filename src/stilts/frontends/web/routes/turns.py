"""Deleting a turn, changing to another version of it, and its changes to files."""

from fastapi import APIRouter

from stilts.app.chats import acting
from stilts.core.events import Wire
from stilts.frontends.web.routes.common import Chats, Info

router = APIRouter(prefix="/chats/{id}/turns/{turn}", tags=["turns"])


class Report(Wire):
    text: str


@router.delete("", status_code=204)
async def delete_turn(desk: Chats, info: Info, turn: int) -> None:
    """The model is no longer sent this prompt or its reply. Later turns stay."""
    await acting.delete_turn(desk, info, turn)


@router.post("/switch", status_code=204)
async def switch_to_turn(desk: Chats, info: Info, turn: int) -> None:
    """Go on with one of a turn's `versions`, and with what followed it."""
    await acting.switch_to(desk, info, turn)


@router.get("/diff")
async def read_diff(desk: Chats, info: Info, turn: int) -> Report:
    return Report(text=await acting.diff(desk, info, turn))


@router.post("/undo")
async def undo_turn(desk: Chats, info: Info, turn: int) -> Report:
    """Put back the files that the turn changed, but for any that have changed again."""
    return Report(text=await acting.undo(desk, info, turn))
