"""What every request passes before it reaches a route, and what every response is sent with."""

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stilts.frontends.web.access import Access, why_foreign
from stilts.frontends.web.problems import problem
from stilts.knowledge.documents.files import MAX_BYTES

MAX_JSON_BYTES = 4_000_000
MAX_UPLOAD_BYTES = MAX_BYTES

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:;"
        " connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}
_NO_TOKEN = (
    "The token is missing or wrong. Open the link that `stilts web` printed,"
    " or send the header Authorization: Bearer TOKEN."
)


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        is_api = scope["path"].startswith("/api")
        limit = MAX_UPLOAD_BYTES if scope["path"] == "/api/extract" else MAX_JSON_BYTES
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > limit:
                raise HTTPException(413, _too_large(limit))
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = {"Cache-Control": "no-store" if is_api else "no-cache"}
                MutableHeaders(scope=message).update(_HEADERS | caching)
            await send(message)

        answering = self._own_answer(Request(scope), is_api, limit) or self._app
        return await answering(scope, receive_within_limit, send_with_headers)

    def _own_answer(self, request: Request, is_api: bool, limit: int) -> Response | None:
        path, headers, access = request.scope["path"], request.headers, self._access
        if why := why_foreign(headers, is_api=is_api):
            return problem(403, why)
        if is_api and path != "/api/health" and not access.admits(headers, request.cookies):
            return problem(401, _NO_TOKEN, {"WWW-Authenticate": "Bearer"})
        if int(headers.get("content-length", 0)) > limit:
            return problem(413, _too_large(limit))
        if path == "/" and "token" in request.query_params:
            response = RedirectResponse("/", 303)
            if access.redeem(request.query_params["token"]):
                response.set_cookie(access.cookie, access.token, httponly=True, samesite="strict")
            return response
        return None


def _too_large(limit: int) -> str:
    return f"That is more than the limit of {limit // 1_000_000} MB."
