"""The one route that needs no token."""

from fastapi import APIRouter, Request
from pydantic import Field

from stilts.core.events import Wire
from stilts.frontends.web.routes.common import Chats
from stilts.frontends.web.routes.models import inventory

router = APIRouter(tags=["health"])


class Health(Wire):
    version: str
    ok: bool = Field(description="Every model server that is expected to answer does.")
    problems: list[str]


@router.get("/health")
async def health(request: Request, desk: Chats) -> Health:
    problems = (await inventory(desk)).problems
    return Health(version=request.app.version, ok=not problems, problems=problems)
