"""Putting the routes, the static files and the guard together."""

import asyncio
import mimetypes
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

from stilts.app.chats.desk import Desk
from stilts.app.hub import Hub
from stilts.frontends.web.access import Access
from stilts.frontends.web.guard import Guard
from stilts.frontends.web.problems import Problem, explain_errors
from stilts.frontends.web.routes import chats, files, generate, health, models, settings, turns
from stilts.frontends.web.routes.common import Served
from stilts.frontends.web.uploads import Uploads

_STATIC = Path(__file__).with_name("static")


def make_app(hub: Hub, access: Access) -> FastAPI:
    desk = Desk(hub)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with tempfile.TemporaryDirectory(prefix="stilts-uploads-") as uploads:
            app.state.served = Served(desk, Uploads(Path(uploads)))
            tidying = asyncio.create_task(desk.close_idle_chats())
            yield
            tidying.cancel()

    app = FastAPI(
        title="Stilts",
        version=version("stilts"),
        lifespan=lifespan,
        openapi_url="/api/openapi.json",
        docs_url=None,  # Its page loads scripts from a CDN, as does ReDoc's.
        redoc_url=None,
        responses={"4XX": {"model": Problem, "description": "Refused, with the reason."}},
    )
    # The guard checks the token. This only says so in the schema.
    guarded = APIRouter(dependencies=[Depends(HTTPBearer(auto_error=False))])
    for module in (chats, turns, generate, models, files, settings):
        guarded.include_router(module.router)
    app.include_router(health.router, prefix="/api")
    app.include_router(guarded, prefix="/api")
    mimetypes.add_type("text/javascript", ".js")  # Windows's registry may say otherwise.
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.add_route("/", _page, include_in_schema=False)
    explain_errors(app)
    app.add_middleware(Guard, access=access)
    return app


async def _page(_: Request) -> FileResponse:
    """Its modules are named at once, or the browser would find them one import at a time."""
    links = (f"</static/js/{path.name}>; rel=modulepreload" for path in _STATIC.glob("js/*.js"))
    return FileResponse(_STATIC / "index.html", headers={"Link": ", ".join(links)})
