from dataclasses import replace

import pytest

from stilts.app.wiring import Launch, open_session
from stilts.core.commands import Prompt
from stilts.core.events import ToolFinished
from stilts.core.messages import Message
from stilts.core.model import Reply, Request
from stilts.tools.extensions.schemas import simplified
from tests.support.extensions import depot, name_servers

pytestmark = pytest.mark.live


async def test_the_model_uses_one_of_a_hundred_mcp_tools_that_cost_few_tokens(
    live_home, live_model, tmp_path
):
    settings = {"model": live_model.name, "guidance": "guided", "approve": "all"}
    events = []

    async def first_request_tokens(session):
        model, fixed = await session.model(), session.setup.request(fixed_only=True)
        return await model.count(replace(fixed, messages=[*fixed.messages, Message.user("Hi.")]))

    async with open_session(Launch(tmp_path), events.append, **settings) as session:
        usual = await first_request_tokens(session)
    name_servers(live_home / "mcp.json", depot=depot("--tools", 100))
    async with open_session(Launch(tmp_path), events.append, **settings) as session:
        finished = await session.run(Prompt(text="Use track_parcel for the code AB12"))
        assert usual < await first_request_tokens(session) <= usual + 100
    [called] = [event for event in events if isinstance(event, ToolFinished)]
    assert (called.tool_name, called.args) == ("depot__track_parcel", {"code": "AB12"})
    assert finished.content == "AB12 reached Tromsø 1 days ago."


async def test_the_server_makes_a_grammar_of_an_awkward_schema_once_it_is_simplified(
    live_home, live_model, tmp_path
):
    fields = {
        "text": {"type": "string", "maxLength": 500_000, "pattern": r"\w+(?=!)"},
        "anything": {"description": "It has no type."},
        "more": {"type": "array", "items": {"$ref": "#"}, "maxItems": 100_000},
    }
    schema = simplified({"properties": fields, "required": ["text"]})
    request = Request([Message.user("Say hello.")], schema=schema, max_tokens=12, temperature=0)
    async with open_session(Launch(tmp_path), print, model=live_model.name) as session:
        items = [item async for item in (await session.model()).stream(request)]
    assert isinstance(items[-1], Reply)
    assert "".join(items[-1].message.text.split()).startswith('{"text":')
