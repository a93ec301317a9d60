"""Every refusal as a 4xx with one line that says why."""

import json
from collections.abc import Mapping

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from stilts.app.chats.errors import NotFoundError, UnconfirmedError
from stilts.core.errors import ModelError, StiltsError, ToolError, UsageError

_STATUS: dict[type[Exception], int] = {
    NotFoundError: 404,
    UnconfirmedError: 428,
    UsageError: 400,
    ToolError: 422,
    ModelError: 424,
    StiltsError: 409,
    OSError: 409,
    ClientDisconnect: 400,
}


class Problem(BaseModel):
    error: str


def problem(status: int, why: str, headers: Mapping[str, str] | None = None) -> Response:
    return Response(json.dumps({"error": why}), status, headers, "application/json")


def explain_errors(app: FastAPI) -> None:
    for kind in (*_STATUS, HTTPException, RequestValidationError, UnicodeError):
        app.add_exception_handler(kind, _explained)


async def _explained(_: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            return problem(error.status_code, error.detail, error.headers)
        case RequestValidationError(body=bytes()):
            return problem(415, "Send JSON, with the header Content-Type: application/json.")
        case RequestValidationError():
            if (first := error.errors()[0])["type"] == "json_invalid":
                return problem(400, f"The body is not JSON: {first['ctx']['error']}.")
            return problem(422, f"{'.'.join(map(str, first['loc']))[:200]}: {first['msg']}.")
        case UnicodeError():
            return problem(400, "Some text or a file's name is not valid Unicode.")
    return problem(next(_STATUS[kind] for kind in _STATUS if isinstance(error, kind)), str(error))
