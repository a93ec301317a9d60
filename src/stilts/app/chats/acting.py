"""What a user does to a chat's turns. Going back is always a new branch of its log."""

import asyncio
from pathlib import Path

from stilts.app.chats.desk import Desk
from stilts.app.chats.errors import NotFoundError
from stilts.app.chats.turns import Span, spans
from stilts.app.hub import Hosted
from stilts.app.slash import is_command
from stilts.app.toolbox import open_history
from stilts.core.commands import Prompt, SlashCommand
from stilts.core.messages import Message
from stilts.store.log import Log, Note
from stilts.store.sessions import SessionInfo
from stilts.workspace.undo import History


async def ask(desk: Desk, info: SessionInfo, prompt: Prompt, replaces: int | None) -> Hosted:
    """Start a run, in place of a turn and all after it if one is named. Or carry out a command."""
    if is_command(prompt.text) and replaces is None:
        hosted = await desk.open(info.id)
        hosted.session.send(SlashCommand(text=prompt.text))
        return hosted
    hosted = await _idle(desk, info)
    session, log = hosted.session, hosted.session.log
    if replaces is not None:
        log.branch_before(_span(log, replaces).entries[0])
        _after_branching(desk, hosted)
    if log.system and not (
        session.setup.options.system or desk.options(info).settings.get("system")
    ):
        log.append(Message.system(""))  # Or the prompt that the user has cleared would live on.
    session.send(prompt)
    return hosted


async def delete_turn(desk: Desk, info: SessionInfo, turn_id: int) -> None:
    hosted = await _idle(desk, info)
    span = _span(log := hosted.session.log, turn_id)
    log.leave_out([*span.attached, *span.entries][0], span.entries[-1])
    _after_branching(desk, hosted)


async def switch_to(desk: Desk, info: SessionInfo, turn_id: int) -> None:
    hosted = await _idle(desk, info)
    if turn_id not in (log := hosted.session.log).versions():
        raise NotFoundError(f"The chat has no turn {turn_id}.")
    log.switch_to(turn_id)
    _after_branching(desk, hosted)


async def undo(desk: Desk, info: SessionInfo, turn_id: int) -> str:
    """Gives a report of what was put back."""
    session = (await _idle(desk, info)).session
    snapshot = _snapshot(session.log, turn_id)
    async with session.exclusive(lambda: None):
        undone = await asyncio.to_thread(session.setup.toolbox.history.undo, snapshot)
        if names := (*undone.restored, *undone.removed):
            text = f"The user undid the change to {', '.join(names)} for: {undone.label[:80]}"
            session.log.append(Note(text=text, changed=names, undid=snapshot))
    desk.touch(info.id)
    return str(undone)


async def diff(desk: Desk, info: SessionInfo, turn_id: int) -> str:
    """Empty once the turn is undone."""
    snapshot, history = _snapshot(desk.log(info), turn_id), history_of(desk, info)

    def render() -> str:
        return "".join(
            history.diff(name, change) or f"{name} changed, but not as text.\n"
            for record in history.of_session()
            for name, change in sorted(record.changes.items())
            if record.id == snapshot and not change.of_folder
        )

    return await asyncio.to_thread(render)


def history_of(desk: Desk, info: SessionInfo) -> History:
    root = Path(info.workspace)
    return open_history(root, desk.shared.loaded(root=root).config, desk.hub.launch.state, info.id)


async def _idle(desk: Desk, info: SessionInfo) -> Hosted:
    hosted = await desk.open(info.id)
    desk.require_idle(info)
    return hosted


def _span(log: Log, turn_id: int) -> Span:
    if not (span := next((span for span in spans(log) if span.id == turn_id), None)):
        raise NotFoundError(f"The chat has no turn {turn_id}.")
    return span


def _snapshot(log: Log, turn_id: int) -> str:
    if not ((end := _span(log, turn_id).end) and end.snapshot):
        raise NotFoundError("That turn changed no file.")
    return end.snapshot


def _after_branching(desk: Desk, hosted: Hosted) -> None:
    hosted.session.setup.toolbox.gate.planning = hosted.session.log.plan.is_proposed
    desk.touch(hosted.id)
