"""A chat for the page: rendered, and then sent again only as far as it changes."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from itertools import zip_longest
from typing import Any

from stilts.app.chats.desk import Desk
from stilts.app.chats.turns import Block, Turn
from stilts.app.chats.viewing import Chat, Viewer
from stilts.frontends.web.markdown import render, rendered

_RESULT_CHARS = 20_000
_FRAME_SECONDS = 0.05
_POLL_SECONDS = 1
"""Only the store shows what another process does to the chat."""
_REST = 4
"""Times a frame's cost, so that drawing a long reply leaves the cores to the model."""


async def with_html(chat: Chat) -> Chat:
    def each(turn: Turn) -> Turn:
        return turn.model_copy(update={"blocks": tuple(_drawn(b, turn) for b in turn.blocks)})

    turns = await asyncio.to_thread(lambda: list(map(each, chat.turns)))
    return chat.model_copy(update={"turns": turns})


async def frames(desk: Desk, chat_id: str, most_turns: int) -> AsyncIterator[str]:
    """Each is the whole chat, but with its id for a turn and null for a block that is unchanged."""
    viewer, before = Viewer(desk, chat_id, most_turns), None
    while desk.store.get(chat_id):
        change, began = desk.next_change(chat_id), time.monotonic()
        chat = await viewer.look()
        frame = await asyncio.to_thread(_frame, chat, before) if chat != before else ""
        cost, before = time.monotonic() - began, chat
        if frame:
            yield frame
        await asyncio.sleep(min(max(_FRAME_SECONDS, cost * _REST), _POLL_SECONDS))
        with suppress(TimeoutError):
            await asyncio.wait_for(change.wait(), _POLL_SECONDS)


def _frame(chat: Chat, before: Chat | None) -> str:
    known = {turn.id: turn for turn in before.turns} if before else {}
    turns = [_changes(turn, known.get(turn.id)) for turn in chat.turns]
    return json.dumps(chat.model_dump(by_alias=True, exclude={"turns"}) | {"turns": turns})


def _changes(turn: Turn, before: Turn | None) -> int | dict[str, Any]:
    if turn == before:
        return turn.id
    pairs = zip_longest(turn.blocks, before.blocks if before else ())
    blocks = [
        None if block == old else _drawn(block, turn).model_dump(by_alias=True)
        for block, old in pairs
        if block
    ]
    return turn.model_dump(by_alias=True, exclude={"blocks"}) | {"blocks": blocks}


def _drawn(block: Block, turn: Turn) -> Block:
    if block.kind in ("text", "thinking"):
        draw = render if turn.status == "running" else rendered
        return block.model_copy(update={"html": draw(block.text)})
    if (more := len(block.text) - _RESULT_CHARS) > 0:
        cut = f"{block.text[:_RESULT_CHARS]}\n[{more:,} more characters are in the export.]"
        return block.model_copy(update={"text": cut})
    return block
