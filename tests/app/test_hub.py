import asyncio

import pytest

from stilts.app import feed as feeds
from stilts.app.feed import Feed, FellBehindError
from stilts.app.hub import Hub
from stilts.app.wiring import Launch
from stilts.core.commands import Approval, Prompt
from stilts.core.events import Notice
from tests.support.model import ScriptedModel, calls


async def test_clients_share_a_session_and_a_late_one_can_answer_its_approval(tmp_path):
    model = ScriptedModel(calls("write_file", path="a.txt", content="a"), "Done.")

    async def connect():
        return model

    async def everything(feed):
        return [event.seq async for event in feed.follow(0)]

    async with Hub(Launch(tmp_path), {"approve": "ask", "guidance": "free"}) as hub:
        first = await hub.open()
        first.session.connect = connect
        watcher = asyncio.create_task(everything(first.feed))
        first.session.send(Prompt(text="Go."))
        while not first.feed.waiting:
            await first.feed.changed()
        late = await hub.resume(first.id)
        late.session.send(Approval(approval_id=late.feed.state.split()[1], allow=True))
        await late.session.settle()
        assert (late.feed.state, late.feed.finished.changed) == ("idle", ["a.txt"])
        await hub.close(first.id)
        assert await watcher == list(range(1, first.feed.seq + 1))
        assert (await hub.resume(first.id)).session.log.transcript[0].text == "Go."


@pytest.mark.parametrize(("text", "kept"), [("x", 5), ("x" * 1000, 2)])
async def test_a_stalled_reader_costs_no_memory_and_is_told_of_its_loss(monkeypatch, text, kept):
    monkeypatch.setattr(feeds, "KEPT_EVENTS", 5)
    monkeypatch.setattr(feeds, "KEPT_CHARS", 2500)
    feed = Feed()
    for seq in range(1, 21):
        feed(Notice(content=text, seq=seq))
    feed.close()
    assert len([event async for event in feed.follow(feed.oldest)]) == kept
    with pytest.raises(FellBehindError):
        await anext(feed.follow(0))
