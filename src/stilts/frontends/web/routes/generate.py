"""Starting a run, following its events, and answering, steering and stopping it."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Query
from pydantic import Field
from starlette.responses import Response

from stilts.app.chats import acting
from stilts.app.chats.errors import NotFoundError, UnconfirmedError
from stilts.app.chats.options import Strict
from stilts.app.feed import Feed, FellBehindError, Request
from stilts.app.hub import Hosted
from stilts.app.slash import is_command
from stilts.core import commands, events
from stilts.core.errors import UsageError
from stilts.core.tool import Effect
from stilts.frontends.web.routes.common import STREAM, Chats, Confirmed, Server, stream

router = APIRouter(prefix="/generate", tags=["generate"])


class Generation(Strict):
    text: str = Field(description="A prompt, or a slash command.")
    chat_id: str | None = Field(default=None, description="Left out, a new chat is started.")
    attachments: tuple[str, ...] = Field(default=(), description="Ids from /api/extract.")
    replaces: int | None = Field(default=None, description="The turn to edit or regenerate.")
    force: bool = Field(default=False, description="Send it even if the window is nearly full.")


class Words(Strict):
    text: str


class Decision(Strict):
    allow: bool = False
    scope: events.Scope = "once"
    text: str = Field(default="", description="A question's answer, or what to do instead.")


async def _hosted(id: str, desk: Chats) -> Hosted:
    """By the chat's id, or by that of its latest run."""
    for hosted in desk.hub.sessions.values():
        run = hosted.feed.run or hosted.feed.finished
        if id == hosted.id or (run and id == run.run_id):
            return hosted
    raise NotFoundError(f"No open chat or run has the id {id[:40]!r}.")


Open = Annotated[Hosted, Depends(_hosted)]


@router.post("", **STREAM)
async def generate(server: Server, body: Generation) -> Response:
    """The session's events, up to `run_finished`. The run goes on if the client hangs up."""
    desk = server.desk
    if not body.text.strip():
        raise UsageError("The prompt is empty.")
    paths = tuple(str(server.uploads.path(upload)) for upload in body.attachments)
    prompt = commands.Prompt(text=body.text, attachments=paths, force=body.force)
    info = desk.create() if body.chat_id is None else desk.find(body.chat_id)
    feed = (await acting.ask(desk, info, prompt, body.replaces)).feed
    is_run = body.replaces is not None or not is_command(body.text)
    last = events.RunFinished if is_run else events.CommandFinished
    response = stream(_events(feed, feed.seq, last))
    response.headers["Stilts-Chat"] = info.id
    return response


@router.get("/{id}", **STREAM)
async def rejoin(
    hosted: Open,
    after: Annotated[int | None, Query(ge=0, description="The last `seq` that was read.")] = None,
    last_event_id: Annotated[int | None, Header(ge=0)] = None,
) -> Response:
    """The latest run's events again, from its start or from where the client left off."""
    feed = hosted.feed
    if not (run := feed.run or feed.finished):
        raise NotFoundError("Nothing has run in this chat since it was opened.")
    start = next((e.seq for e in feed.latest() if e.run_id == run.run_id and _starts(e)), 1)
    after = max(start - 1, last_event_id or after or 0)
    if not feed.run and after >= run.seq:
        return Response(status_code=204)  # It tells an EventSource not to connect again.
    return stream(_events(feed, min(after, feed.seq), events.RunFinished))


@router.post("/{id}/stop", status_code=204)
async def stop(hosted: Open) -> None:
    """What was written so far is kept."""
    hosted.session.send(commands.Cancel())


@router.post("/{id}/steer", status_code=204)
async def steer(hosted: Open, body: Words) -> None:
    """It reaches the model at its next step, or else becomes the next prompt."""
    if not body.text.strip():
        raise UsageError("The text is empty.")
    hosted.session.send(commands.Steer(text=body.text))


@router.post("/{id}/tools/{call_id}", status_code=204)
async def decide(hosted: Open, call_id: str, body: Decision, confirmed: Confirmed = False) -> None:
    """Answer a waiting call, by its id or its approval's. Questions and consents go by theirs."""
    for key, request in hosted.feed.waiting.items():
        if call_id in (key, *(call.id for call in getattr(request, "tool_calls", ()))):
            return hosted.session.send(_answer(request, body, confirmed))
    raise NotFoundError(f"Nothing is waiting for an answer with the id {call_id[:40]!r}.")


def _answer(request: Request, decision: Decision, confirmed: bool) -> commands.Command:
    allow, text = decision.allow, decision.text.strip()
    if isinstance(request, events.QuestionAsked):
        return commands.Answer(question_id=request.question_id, text=text)
    if isinstance(request, events.ConsentRequested):
        return commands.Consent(consent_id=request.consent_id, allow=allow)
    if not allow:
        reason = f"The user said no: {text}" if text else "The user said no."
        return commands.Approval(approval_id=request.approval_id, allow=False, reason=reason)
    lasts = decision.scope != "once" and "session" in request.scopes
    if lasts and request.effect in (Effect.WRITE, Effect.EXECUTE) and not confirmed:
        name = request.tool_calls[0].function.name
        raise UnconfirmedError(f"Let {name} run unattended for the rest of this session?")
    return commands.Approval(approval_id=request.approval_id, allow=True, scope=decision.scope)


def _starts(event: events.Event) -> bool:
    return isinstance(event, events.RunStarted)


async def _events(feed: Feed, after: int, last: type) -> AsyncIterator[dict[str, str]]:
    try:
        async for event in feed.follow(after):
            yield {"id": str(event.seq), "data": event.to_json()}
            if isinstance(event, last):
                return
    except FellBehindError as error:
        yield {"data": events.Failure(error=f"{error} GET /api/chats/ID has the reply.").to_json()}
