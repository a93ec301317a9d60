"""What the routes share."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Query, Request
from sse_starlette import EventSourceResponse

from stilts.app.chats.desk import Desk
from stilts.frontends.web.uploads import Uploads
from stilts.store.sessions import SessionInfo

MOST = 2**31
STREAM: dict[str, Any] = {
    "response_class": EventSourceResponse,
    "responses": {200: {"content": {"text/event-stream": {}}}},
}
"""A route's description, if it answers with server-sent events."""


@dataclass(frozen=True)
class Served:
    desk: Desk
    uploads: Uploads


def stream(items: AsyncIterator[Any]) -> EventSourceResponse:
    return EventSourceResponse(items, sep="\n")


# These are async so that they run on the loop's thread, which the store belongs to.


async def _served(request: Request) -> Served:
    served: Served = request.app.state.served
    return served


Server = Annotated[Served, Depends(_served)]


async def _desk(server: Server) -> Desk:
    return server.desk


Chats = Annotated[Desk, Depends(_desk)]


async def _info(id: str, desk: Chats) -> SessionInfo:
    return desk.find(id)


Info = Annotated[SessionInfo, Depends(_info)]
Confirmed = Annotated[bool, Query(description="The user has said yes to the question of a 428.")]
